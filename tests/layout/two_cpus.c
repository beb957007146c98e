// SPDX-License-Identifier: GPL-2.0
/* Has one task on CPU 0 and one on CPU 1 use the same kernel objects, for a number of seconds. */

#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define TURNS 4

struct workload {
	const char *name;
	/* Does one round of the work of CPU 0 or 1. */
	void (*step)(int cpu);
	void (*prepare)(void);
	void (*run)(void);
};

static const struct workload *chosen;
static double seconds;
static int file, sockets[2];

static long checked(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static void work_on(int cpu, double span)
{
	double end = now() + span;
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	checked(sched_setaffinity(0, sizeof(set), &set), "sched_setaffinity");
	do
		chosen->step(cpu);
	while (now() < end);
}

static void *work_on_second(void *unused)
{
	work_on(1, seconds);
	return NULL;
}

static void in_threads(void)
{
	pthread_t second;

	pthread_create(&second, NULL, work_on_second, NULL);
	work_on(0, seconds);
	pthread_join(second, NULL);
}

static void start_process(int cpu, double span)
{
	if (checked(fork(), "fork"))
		return;
	work_on(cpu, span);
	_exit(0);
}

static void in_processes(void)
{
	start_process(1, seconds);
	work_on(0, seconds);
	wait(NULL);
}

static void in_turns(void)
{
	for (int turn = 0; turn < TURNS; turn++) {
		start_process(turn % 2, seconds / TURNS);
		wait(NULL);
	}
}

static void in_one_task(void)
{
	double end = now() + seconds;

	for (int turn = 0; now() < end; turn++)
		work_on(turn % 2, 0.002);
}

static void open_file(void)
{
	file = checked(memfd_create("two_cpus", 0), "memfd_create");
	checked(fallocate(file, 0, 0, 2 * PAGE), "fallocate");
	checked(fcntl(file, F_SETFL, O_NOATIME), "fcntl");
}

static void read_at(int cpu)
{
	char byte;

	checked(pread(file, &byte, 1, cpu * PAGE), "pread");
}

/* Unlike pread(), it writes to the file even in a process that has one thread. */
static void seek_and_read(int cpu)
{
	char byte;

	checked(lseek(file, 0, SEEK_SET), "lseek");
	checked(read(file, &byte, 1), "read");
}

/* It never waits for long, since the other task may have ended. */
static int bound_socket(int type, struct sockaddr_in *address)
{
	int fd = checked(socket(AF_INET, type, 0), "socket");
	struct timeval patience = { .tv_usec = 20000 };
	socklen_t size = sizeof(*address);

	checked(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)), "setsockopt");
	*address = (struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	checked(bind(fd, address, size), "bind");
	checked(getsockname(fd, address, &size), "getsockname");
	return fd;
}

static void connect_udp(void)
{
	struct sockaddr_in here, there;

	sockets[0] = bound_socket(SOCK_DGRAM, &here);
	sockets[1] = bound_socket(SOCK_DGRAM, &there);
	checked(connect(sockets[0], &there, sizeof(there)), "connect");
	/* Each send() makes several datagrams, so that the receiver has about as much to do. */
	checked(setsockopt(sockets[0], SOL_UDP, UDP_SEGMENT, &(int){ 8 }, sizeof(int)), "UDP");
}

static void connect_tcp(void)
{
	struct sockaddr_in here, there;
	int listener = bound_socket(SOCK_STREAM, &there);

	sockets[0] = bound_socket(SOCK_STREAM, &here);
	checked(listen(listener, 1), "listen");
	checked(connect(sockets[0], &there, sizeof(there)), "connect");
	sockets[1] = checked(accept(listener, NULL, NULL), "accept");
	checked(setsockopt(sockets[0], SOL_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)), "TCP");
}

static void send_or_receive(int cpu)
{
	char message[64] = {};

	if (cpu == 0)
		send(sockets[0], message, sizeof(message), 0);
	/* Under --icount a CPU that sleeps takes its timer too late for a sample. */
	else if (recv(sockets[1], message, sizeof(message), MSG_DONTWAIT) < 0)
		for (int i = 0; i < 200; i++)
			now();
}

static void map_and_fault(int cpu)
{
	char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		err(1, "mmap");
	*page = 1;
	munmap(page, PAGE);
}

static void fault_again(int cpu)
{
	static alignas(PAGE) char page[PAGE];

	*page = 1;
	checked(madvise(page, PAGE, MADV_DONTNEED), "madvise");
}

static void duplicate(int cpu)
{
	close(checked(dup(file), "dup"));
}

static void enter_directory(void)
{
	char name[] = "/dev/shm/two_cpus.XXXXXX";

	if (!mkdtemp(name))
		err(1, "%s", name);
	checked(chdir(name), name);
}

static void create_and_remove(int cpu)
{
	const char *name = cpu ? "second" : "first";

	close(checked(creat(name, 0600), "creat"));
	checked(unlink(name), "unlink");
}

int main(int argc, char **argv)
{
	static const struct workload workloads[] = {
		{ "pread", read_at, open_file, in_threads },
		{ "udp", send_or_receive, connect_udp, in_processes },
		{ "tcp", send_or_receive, connect_tcp, in_processes },
		{ "faults", fault_again, open_file, in_processes },
		{ "turns", seek_and_read, open_file, in_turns },
		{ "migrate", seek_and_read, open_file, in_one_task },
		{ "mmap", map_and_fault, open_file, in_threads },
		{ "dup", duplicate, open_file, in_threads },
		{ "create", create_and_remove, enter_directory, in_threads },
	};

	for (size_t i = 0; argc == 3 && i < sizeof(workloads) / sizeof(*workloads); i++) {
		if (strcmp(argv[1], workloads[i].name))
			continue;
		chosen = &workloads[i];
		seconds = atof(argv[2]);
		chosen->prepare();
		chosen->run();
		return 0;
	}
	errx(2, "usage: two_cpus pread|udp|tcp|faults|turns|migrate|mmap|dup|create SECONDS");
}
