// SPDX-License-Identifier: GPL-2.0
/* A kernel for the tests of sharing, advice and locks, which make up its samples. */

#define group_begin(name) unsigned char __cacheline_group_begin__##name[0]
#define group_end(name) unsigned char __cacheline_group_end__##name[0]

struct qspinlock {
	int word;
};

struct rw_semaphore {
	long count, owner;
	struct qspinlock wait_lock;
	void *first_waiter;
};

struct stats {
	long sent, limit, spare[6];
};

/* Three lines, with a counter among the settings. */
struct conn {
	long uses;
	long mode;
	struct conn *parent;
	union {
		long both;
		struct {
			int lock, count;
		};
	};
	long spare[4];

	group_begin(conn_read_rx);
	long window;
	long seen;

	group_end(conn_read_rx);
	long cold[2];
	struct rw_semaphore sem;

	struct stats stats;
};

/* It has the size of a struct conn, and no lock where that has one. */
struct other {
	long words[24];
};

struct other an_other;

[[gnu::weak]] void *kmem_cache_alloc(void)
{
	return 0;
}

[[gnu::weak, gnu::section(".text.lock")]] void down_write(struct rw_semaphore *sem)
{
	sem->count = 1;
}

long get_mode(struct conn *conn)
{
	return conn->mode;
}

void set_uses(struct conn *conn)
{
	conn->uses = 1;
}

struct conn *new_conn(void)
{
	struct conn *conn = kmem_cache_alloc();

	conn->uses = 1;
	return conn;
}

/* The store takes no time, and the load of the parent loses its address. */
void charge(struct conn *conn)
{
	do {
		asm volatile("mov (%0), %%rax; inc %%rax; mov %%rax, (%0)" : : "r" (conn) : "rax");
		asm volatile("mov 16(%0), %0" : "+r" (conn));
	} while (conn);
}

/* Only some of its runs write. */
long maybe_use(struct conn *conn)
{
	long mode = conn->mode;

	if (mode) {
		kmem_cache_alloc();
		conn->uses = 1;
	}
	return mode;
}

int lock_conn(struct conn *conn)
{
	down_write(&conn->sem);
	return 0;
}
