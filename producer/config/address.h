/* A TCP address to listen on. */
#ifndef SF_PRODUCER_CONFIG_ADDRESS_H
#define SF_PRODUCER_CONFIG_ADDRESS_H

#include <sys/socket.h>

#include "base/error.h"

struct sf_address {
    socklen_t bytes; /* 0: there is none */
    struct sockaddr_storage socket;
    char text[80];
};

/* `none`, PORT, HOST:PORT or [HOST]:PORT. Without a host it is loopback. No name is looked up. */
int sf_value_address(const char *text, struct sf_address *out, struct sf_error *err);

#endif
