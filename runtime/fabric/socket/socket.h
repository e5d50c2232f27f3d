/* The `socket` back end: streams and the mesh over the kernel's TCP and Unix sockets. */
#ifndef NICTUNE_FABRIC_SOCKET_H
#define NICTUNE_FABRIC_SOCKET_H

#include <sys/socket.h>
#include <sys/un.h>

#include "../posix/posix.h"

struct nt_socket_address {
	union {
		struct sockaddr any;
		struct sockaddr_un local;
		struct sockaddr_storage storage;
	};
	socklen_t len;
};

/* May wait for a name server. */
int nt_socket_resolve(struct nt_error *error, const char *text, struct nt_socket_address *out);

/* Starts a connection without waiting for it, or returns -1. One whose peer falls silent fails. */
int nt_socket_dial(const struct nt_socket_address *address);

int nt_socket_mesh_open(struct nt_fabric *fabric, const struct nt_mesh_conf *conf,
			struct nt_mesh **out);

/* For a fabric that starts with a struct nt_posix. */
extern const struct nt_stream_ops nt_socket_streams;

#endif
