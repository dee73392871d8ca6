/* One line on standard error per event. In systemd's journal, it starts with its priority. */
#ifndef SF_BASE_LOG_H
#define SF_BASE_LOG_H

enum sf_log_level {
    SF_LOG_ERROR,
    SF_LOG_WARNING,
    SF_LOG_TRAINERS_ERROR, /* a warning too, but the trainer has been told already */
    SF_LOG_INFO
};

/* Drops lines that matter less than `level`. Call before starting threads. */
void sf_log_set_level(enum sf_log_level level);

/* What is not printable is escaped, so names from users cannot forge a line or drive a terminal. */
void sf_log(enum sf_log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
