// SPDX-License-Identifier: GPL-2.0
/* Keeps the kernel busy in one of several everyday ways, for a number of seconds. */

#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <ftw.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define MESSAGE 256
#define MAPPING (4 << 20)

static atomic_bool is_over;
static char message[MESSAGE];

static long checked(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static int visit(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	if (kind == FTW_F)
		close(open(path, O_RDONLY | O_NONBLOCK));
	return is_over;
}

static void walk(void)
{
	while (!is_over) {
		nftw(".", visit, 16, FTW_PHYS);
		nftw("/sys/devices/system", visit, 16, FTW_PHYS);
	}
}

/* A child sends each message back, until the parent has had enough. */
static void ping_pong(const int parent[2], const int child[2])
{
	pid_t echo = checked(fork(), "fork");

	while (!echo) {
		checked(read(child[0], message, MESSAGE), "read");
		checked(write(child[1], message, MESSAGE), "write");
	}
	while (!is_over) {
		checked(write(parent[1], message, MESSAGE), "write");
		checked(read(parent[0], message, MESSAGE), "read");
	}
	kill(echo, SIGKILL);
	wait(NULL);
}

static int bound_socket(int type, struct sockaddr_in *address)
{
	int fd = checked(socket(AF_INET, type, 0), "socket");
	socklen_t size = sizeof(*address);

	memset(address, 0, size);
	address->sin_family = AF_INET;
	address->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	checked(bind(fd, address, size), "bind");
	checked(getsockname(fd, address, &size), "getsockname");
	return fd;
}

static void tcp(void)
{
	struct sockaddr_in here, there;
	int listener = bound_socket(SOCK_STREAM, &there);
	int client = bound_socket(SOCK_STREAM, &here);
	int server;

	checked(listen(listener, 1), "listen");
	checked(connect(client, &there, sizeof(there)), "connect");
	server = checked(accept(listener, NULL, NULL), "accept");
	ping_pong((int[]){ client, client }, (int[]){ server, server });
}

static void udp(void)
{
	struct sockaddr_in here, there;
	int server = bound_socket(SOCK_DGRAM, &there);
	int client = bound_socket(SOCK_DGRAM, &here);

	checked(connect(client, &there, sizeof(there)), "connect");
	checked(connect(server, &here, sizeof(here)), "connect");
	ping_pong((int[]){ client, client }, (int[]){ server, server });
}

static void unix_sockets(void)
{
	int ends[2];

	checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
	ping_pong((int[]){ ends[0], ends[0] }, (int[]){ ends[1], ends[1] });
}

static void pipes(void)
{
	int there[2], back[2];

	checked(pipe(there), "pipe");
	checked(pipe(back), "pipe");
	ping_pong((int[]){ back[0], there[1] }, (int[]){ there[0], back[1] });
}

static void fork_and_exec(void)
{
	while (!is_over) {
		if (!checked(fork(), "fork"))
			checked(execl("/bin/true", "true", NULL), "/bin/true");
		wait(NULL);
	}
}

static void faults(void)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS;

	while (!is_over) {
		char *pages = mmap(NULL, MAPPING, PROT_READ | PROT_WRITE, flags, -1, 0);

		if (pages == MAP_FAILED)
			err(1, "mmap");
		madvise(pages, MAPPING, MADV_NOHUGEPAGE);
		for (size_t at = 0; at < MAPPING; at += getpagesize())
			pages[at] = 1;
		munmap(pages, MAPPING);
	}
}

static void polling(void)
{
	int poller = checked(epoll_create1(0), "epoll_create1");
	struct epoll_event event = { .events = EPOLLIN };

	while (!is_over) {
		int counter = checked(eventfd(0, 0), "eventfd");

		checked(epoll_ctl(poller, EPOLL_CTL_ADD, counter, &event), "epoll_ctl");
		checked(eventfd_write(counter, 1), "eventfd_write");
		epoll_wait(poller, &event, 1, 0);
		close(counter);
	}
}

static void stop(int number)
{
	is_over = 1;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} workloads[] = {
		{ "walk", walk },     { "tcp", tcp },		{ "exec", fork_and_exec },
		{ "faults", faults }, { "pipes", pipes },	{ "udp", udp },
		{ "epoll", polling }, { "unix", unix_sockets },
	};

	for (size_t i = 0; argc == 3 && i < sizeof(workloads) / sizeof(*workloads); i++) {
		if (strcmp(argv[1], workloads[i].name))
			continue;
		signal(SIGALRM, stop);
		alarm(atoi(argv[2]));
		workloads[i].run();
		return 0;
	}
	errx(2, "usage: workloads walk|tcp|exec|faults|pipes|udp|epoll|unix SECONDS");
}
