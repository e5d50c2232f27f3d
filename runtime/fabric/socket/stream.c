#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "socket.h"

#define MAX_EVENTS 64
#define CONNECT_TIMEOUT_MS 2000
#define UNACKNOWLEDGED_MS 5000

static int resolve_path(struct nt_error *error, const char *path, struct nt_socket_address *out)
{
	if (strlen(path) >= sizeof(out->local.sun_path))
		return nt_fail(error, -ENAMETOOLONG, "the socket path %s is too long", path);
	out->local.sun_family = AF_UNIX;
	snprintf(out->local.sun_path, sizeof(out->local.sun_path), "%s", path);
	out->len = sizeof(out->local);
	return 0;
}

int nt_socket_resolve(struct nt_error *error, const char *text, struct nt_socket_address *out)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
	const char *colon = strrchr(text, ':');
	struct addrinfo *found;
	char host[NI_MAXHOST];

	if (text[0] == '/')
		return resolve_path(error, text, out);
	if (!colon || colon == text)
		return nt_fail(error, -EINVAL, "%s is not HOST:PORT", text);

	int brackets = text[0] == '[' && colon[-1] == ']';

	snprintf(host, sizeof(host), "%.*s", (int)(colon - text) - 2 * brackets, text + brackets);

	int err = getaddrinfo(host, colon + 1, &hints, &found);

	if (err)
		return nt_fail(error, -EINVAL, "cannot resolve %s: %s", text, gai_strerror(err));
	memcpy(&out->storage, found->ai_addr, found->ai_addrlen);
	out->len = found->ai_addrlen;
	freeaddrinfo(found);
	return 0;
}

static void enable(int fd, int level, int option)
{
	setsockopt(fd, level, option, &(int){1}, sizeof(int));
}

/* Accepted connections inherit TCP_NODELAY from their listener. */
static int make_socket(const struct nt_socket_address *address)
{
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd >= 0 && address->any.sa_family != AF_UNIX)
		enable(fd, IPPROTO_TCP, TCP_NODELAY);
	return fd;
}

/* SO_REUSEADDR: its own port may be the very one at which a server is about to listen again. */
int nt_socket_dial(const struct nt_socket_address *address)
{
	int fd = make_socket(address);

	if (fd < 0)
		return -1;
	enable(fd, SOL_SOCKET, SO_REUSEADDR);
	setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){UNACKNOWLEDGED_MS}, sizeof(int));
	if (connect(fd, &address->any, address->len) == 0 || errno == EINPROGRESS)
		return fd;
	close(fd);
	return -1;
}

static int new_socket(struct nt_fabric *fabric, const char *text, struct nt_socket_address *address)
{
	int err = nt_socket_resolve(&fabric->error, text, address);

	if (err)
		return err;

	int fd = make_socket(address);

	return fd < 0 ? nt_fail(&fabric->error, -EIO, "cannot make a socket for %s: %m", text) : fd;
}

static int stream_listen(struct nt_fabric *fabric, const char *text)
{
	struct nt_socket_address address = {0};
	int fd = new_socket(fabric, text, &address);

	if (fd < 0)
		return fd;
	enable(fd, SOL_SOCKET, SO_REUSEADDR);
	if (bind(fd, &address.any, address.len) == 0 && listen(fd, SOMAXCONN) == 0)
		return fd;
	nt_error_set(&fabric->error, "cannot listen on %s: %m", text);
	close(fd);
	return -EADDRNOTAVAIL;
}

static int stream_address(struct nt_fabric *fabric, int listener, char text[NT_ADDRESS_BYTES])
{
	struct nt_socket_address address = {.len = sizeof(address.storage)};
	char host[INET6_ADDRSTRLEN + 20], port[8];

	if (getsockname(listener, &address.any, &address.len) ||
	    getnameinfo(&address.any, address.len, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV))
		return nt_fail(&fabric->error, -EIO, "cannot read the listener's address");
	snprintf(text, NT_ADDRESS_BYTES, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
	return 0;
}

static int stream_accept(struct nt_fabric *fabric, int listener)
{
	int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int await_connection(int fd)
{
	struct pollfd wait = {fd, POLLOUT, 0};
	int err = ETIMEDOUT;

	if (poll(&wait, 1, CONNECT_TIMEOUT_MS) == 1)
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &err, &(socklen_t){sizeof(err)});
	return err;
}

static int stream_connect(struct nt_fabric *fabric, const char *text)
{
	struct nt_socket_address address = {0};
	int fd = new_socket(fabric, text, &address);

	if (fd < 0)
		return fd;

	int err = connect(fd, &address.any, address.len) ? errno : 0;

	if (err == EINPROGRESS)
		err = await_connection(fd);
	if (!err)
		return fd;
	close(fd);
	if (err == ENOENT || err == ECONNREFUSED || err == EAGAIN)
		return -EAGAIN;
	return nt_fail(&fabric->error, -err, "cannot connect to %s: %s", text, strerror(err));
}

static int stream_dial(struct nt_fabric *fabric, const char *text)
{
	struct nt_socket_address address = {0};
	int err = nt_socket_resolve(&fabric->error, text, &address);
	int fd = err ? -1 : make_socket(&address);

	if (fd < 0)
		return err ? err : -errno;
	if (connect(fd, &address.any, address.len) == 0 || errno == EINPROGRESS)
		return fd;
	err = -errno;
	close(fd);
	return err;
}

static ssize_t stream_read(struct nt_fabric *fabric, int stream, void *data, size_t len)
{
	ssize_t count = recv(stream, data, len, 0);

	return count < 0 ? -errno : count;
}

static ssize_t stream_write(struct nt_fabric *fabric, int stream, const void *data, size_t len)
{
	ssize_t count = send(stream, data, len, MSG_NOSIGNAL);

	return count < 0 ? -errno : count;
}

static void stream_close(struct nt_fabric *fabric, int handle)
{
	close(handle);
}

static int poller_open(struct nt_fabric *fabric)
{
	int fd = epoll_create1(EPOLL_CLOEXEC);

	return fd < 0 ? nt_fail(&fabric->error, -EIO, "cannot make a poller: %m") : fd;
}

static int poller_watch(struct nt_fabric *fabric, int poller, int stream, uint32_t tag)
{
	struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, {.u32 = tag}};

	return epoll_ctl(poller, EPOLL_CTL_ADD, stream, &event) ? -errno : 0;
}

static void sleep_until_woken(const struct nt_posix *posix, int poller, uint64_t timeout_ns)
{
	struct pollfd waits[] = {{poller, POLLIN, 0}, {posix->wake_fd, POLLIN, 0}};
	eventfd_t wakes;

	poll(waits, NT_COUNT(waits), (int)(NT_ROUND_UP(timeout_ns, NT_MS) / NT_MS));
	eventfd_read(posix->wake_fd, &wakes);
}

static int poller_wait(struct nt_fabric *fabric, int poller, uint32_t *tags, unsigned max,
		       uint64_t timeout_ns)
{
	struct epoll_event events[MAX_EVENTS];

	if (timeout_ns)
		sleep_until_woken(nt_posix_of(fabric), poller, timeout_ns);

	int count = epoll_wait(poller, events, (int)NT_MIN(max, MAX_EVENTS), 0);

	for (int i = 0; i < count; i++)
		tags[i] = events[i].data.u32;
	return count < 0 ? -errno : count;
}

const struct nt_stream_ops nt_socket_streams = {
	stream_listen, stream_address, stream_accept, stream_connect, stream_read, stream_write,
	stream_close,  poller_open,    poller_watch,  poller_wait,    stream_dial,
};
