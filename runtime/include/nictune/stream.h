/* Byte streams. Listeners, streams and pollers are non-negative handles. */
#ifndef NICTUNE_STREAM_H
#define NICTUNE_STREAM_H

#include <sys/types.h>

#include <nictune/fabric.h>

#define NT_ADDRESS_BYTES 128

/* An address is HOST:PORT, [IPV6]:PORT or a path that starts with a slash. Port 0 picks one. */
int nt_stream_listen(struct nt_fabric *fabric, const char *address);

/* The address that a TCP listener really has. */
int nt_stream_address(struct nt_fabric *fabric, int listener, char address[NT_ADDRESS_BYTES]);

/* -EAGAIN: nobody is waiting. */
int nt_stream_accept(struct nt_fabric *fabric, int listener);

/* -EAGAIN: nobody listens yet. */
int nt_stream_connect(struct nt_fabric *fabric, const char *address);

/* The same for a worker, and a numeric address. It does not wait: a refusal fails a later call. */
int nt_stream_dial(struct nt_fabric *fabric, const char *address);

/* Both return a count of bytes or -EAGAIN. A read of 0 is the end of the stream. */
ssize_t nt_stream_read(struct nt_fabric *fabric, int stream, void *data, size_t len);
ssize_t nt_stream_write(struct nt_fabric *fabric, int stream, const void *data, size_t len);

/* Closes any handle. */
void nt_stream_close(struct nt_fabric *fabric, int handle);

int nt_poller_open(struct nt_fabric *fabric);

/*
 * The poller reports `tag` each time that the stream may have become readable or writable. It
 * does not say so again until a read, write or accept has found nothing more to do.
 */
int nt_poller_watch(struct nt_fabric *fabric, int poller, int stream, uint32_t tag);

/* Returns the number of tags. Only the main thread may give a timeout other than 0. */
int nt_poller_wait(struct nt_fabric *fabric, int poller, uint32_t *tags, unsigned max,
		   uint64_t timeout_ns);

#endif
