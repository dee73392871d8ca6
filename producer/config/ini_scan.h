/* Finds what iniparser does not tell: lines, repeats, letter case, and each value as written. */
#ifndef SF_PRODUCER_CONFIG_INI_SCAN_H
#define SF_PRODUCER_CONFIG_INI_SCAN_H

#include "producer/config/ini.h"

/* Cuts ini->text into ini->sections, in place. Values lose their comments and keep their quotes. */
int sf_ini_scan(struct sf_ini *ini, struct sf_error *err);

#endif
