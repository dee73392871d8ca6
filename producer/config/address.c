#include "producer/config/address.h"

#include <arpa/inet.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "producer/config/text.h"
#include "producer/config/values.h"

static bool read_host(char *host, uint16_t port, struct sf_address *out)
{
    size_t length = strlen(host);
    if (host[0] == '[' && host[length - 1] == ']') {
        struct sockaddr_in6 six = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
        host[length - 1] = '\0';
        bool is_valid = inet_pton(AF_INET6, host + 1, &six.sin6_addr) == 1;
        memcpy(&out->socket, &six, out->bytes = sizeof six);
        return is_valid;
    }
    struct sockaddr_in four = { .sin_family = AF_INET, .sin_port = htons(port) };
    bool is_valid = inet_pton(AF_INET, host, &four.sin_addr) == 1;
    memcpy(&out->socket, &four, out->bytes = sizeof four);
    return is_valid;
}

int sf_value_address(const char *text, struct sf_address *out, struct sf_error *err)
{
    *out = (struct sf_address){ 0 };
    if (strcasecmp(text, "none") == 0)
        return 0;
    const char *colon = strrchr(text, ':');
    const char *digits = colon ? colon + 1 : text;
    long port = digits[strspn(digits, SF_DIGITS)] ? 0 : strtol(digits, NULL, 10);
    char host[64];
    snprintf(host, sizeof host, "%.*s", colon ? (int)(colon - text) : 0, text);
    if (!*host || strcasecmp(host, "localhost") == 0)
        snprintf(host, sizeof host, "127.0.0.1");
    snprintf(out->text, sizeof out->text, "%s:%u", host, (uint16_t)port);
    if (port > 0 && port <= UINT16_MAX && read_host(host, (uint16_t)port, out))
        return 0;
    return sf_fail(err, -EINVAL,
                   "\"%s\" is not a port, or an IP address and a port; write 9464 for this machine "
                   "alone, 0.0.0.0:9464 or [::]:9464 for all, or none",
                   sf_text_shown(text).text);
}
