// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "client.h"
#include "lib/uring.h"

#define CHUNKS 3
#define TABLE_BYTES (CHUNKS * KGC_CHUNK_SIZE)
/* The largest page that a CPU may have. Only the first words of a row are used. */
#define ROW_BYTES (64 * KIB)
#define ROWS (TABLE_BYTES / ROW_BYTES)
#define CHUNK_ROWS (ROWS / CHUNKS)
#define ROW_WORDS (ROW_BYTES / sizeof(__u64))

#define STORERS 3
/* A storer has the column of its number, where it counts. These two hold pointers. */
#define STORED_LINK STORERS
#define PINNED_LINK (STORERS + 1)
#define COLUMNS (STORERS + 2)
/* The last row of each chunk is the protector's, and has a count in its first column. */
#define IS_PROTECTORS(row) ((row) % CHUNK_ROWS == CHUNK_ROWS - 1)

#define MIN_FORKS 8
#define MIN_PAUSES 24
#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)

typedef __u64 row_t[ROW_WORDS];

static struct heap heap;
static row_t *table, *shadow;
/* Stands for stopping the world: it covers the heap's calls, and the pointers in the table. */
static pthread_mutex_t world = PTHREAD_MUTEX_INITIALIZER;
static unsigned long forks, pauses;
static bool stop;

static struct storer {
	pid_t tid;
	unsigned long stores;
} storers[STORERS];

struct actor {
	void (*step)(struct actor *actor);
	unsigned int number;
	unsigned long random;
	pthread_t thread;
};

static unsigned long pick(struct actor *actor, unsigned long choices)
{
	return next_random(&actor->random) % choices;
}

/* Everybody uses one chunk for a while, so that they meet there and the others go cold. */
static size_t pick_row(struct actor *actor)
{
	return LOAD(pauses) / 6 % CHUNKS * CHUNK_ROWS + pick(actor, 4);
}

static void mismatch(size_t row, size_t column)
{
	dprintf(STDERR_FILENO, "# row %zu, column %zu: wrote %#llx, read back %#llx\n", row, column,
		shadow[row][column], table[row][column]);
	_exit(1);
}

static void count(size_t row, size_t column)
{
	__u64 value = shadow[row][column];

	if (LOAD(table[row][column]) != value)
		mismatch(row, column);
	STORE(table[row][column], value + 1);
	STORE(shadow[row][column], value + 1);
}

/* A fork can come between a thread's two stores. With @links, it did not for the pointers. */
static void compare(bool forked, bool links)
{
	for (size_t row = 0; row < ROWS; row++) {
		for (size_t column = 0; column < (links ? COLUMNS : STORERS); column++) {
			__u64 word = table[row][column], wanted = shadow[row][column];

			if (word != wanted &&
			    !(forked && (word == wanted + 1 || (!word && IS_PROTECTORS(row)))))
				mismatch(row, column);
		}
		CHECK(!memcmp(&table[row][COLUMNS], &shadow[row][COLUMNS],
			      ROW_BYTES - COLUMNS * sizeof(__u64)));
	}
}

/* It reads the shadow, as a look at the table could stir a cold chunk. */
static void check_links(void)
{
	for (size_t row = 0; row < ROWS; row++) {
		for (size_t column = STORED_LINK; column < COLUMNS; column++) {
			const size_t *target = (size_t *)(uintptr_t)shadow[row][column];

			CHECK(!target || (heap_holds(&heap, target) && *target == ~row));
		}
	}
}

static __u64 new_link(size_t row)
{
	size_t *target = heap_alloc(&heap, KGC_KIND_POINTER_FREE, KGC_MAX_SMALL);

	CHECK(target);
	*target = ~row;
	return (uintptr_t)target;
}

static void store(struct actor *actor)
{
	struct storer *storer = &storers[actor->number];

	STORE(storer->tid, gettid());
	count(pick_row(actor), actor->number);
	STORE(storer->stores, storer->stores + 1);
	usleep(pick(actor, actor->number ? 15000 : 3000));
}

static void store_link(struct actor *actor)
{
	size_t row = pick_row(actor);

	pthread_mutex_lock(&world);
	table[row][STORED_LINK] = shadow[row][STORED_LINK] = new_link(row);
	pthread_mutex_unlock(&world);
	usleep(pick(actor, 40000));
}

static void pin(struct actor *actor)
{
	static struct uring ring;
	size_t row = pick_row(actor);
	int err;

	CHECK(ring.queues || uring_open(&ring));
	err = uring_pin(&ring, table[row], sizeof(__u64) * COLUMNS) ? 0 : -errno;
	CHECK(!err || err == -EOPNOTSUPP);
	usleep(pick(actor, 30000));
	if (!err) {
		pthread_mutex_lock(&world);
		shadow[row][PINNED_LINK] = new_link(row);
		CHECK(uring_deliver(&ring, &table[row][PINNED_LINK], &shadow[row][PINNED_LINK],
				    sizeof(__u64)));
		CHECK(uring_unpin(&ring));
		pthread_mutex_unlock(&world);
	}
	usleep(pick(actor, 150000));
}

static void protect(struct actor *actor)
{
	size_t row = pick_row(actor) / CHUNK_ROWS * CHUNK_ROWS + CHUNK_ROWS - 1;

	count(row, 0);
	if (pick(actor, 2)) {
		CHECK(!mprotect(table[row], ROW_BYTES, PROT_READ));
		usleep(pick(actor, 10000));
		CHECK(!mprotect(table[row], ROW_BYTES, PROT_READ | PROT_WRITE));
	} else {
		CHECK(!madvise(table[row], ROW_BYTES, MADV_DONTNEED));
		STORE(shadow[row][0], 0);
		usleep(pick(actor, 10000));
	}
	count(row, 0);
	usleep(pick(actor, 40000));
}

static __attribute__((noreturn)) void be_child(struct actor *actor, bool stopped)
{
	unsigned long way = pick(actor, 5);

	if (way == 0)
		_exit(0);
	if (way == 1)
		execl("/bin/true", "true", NULL);
	compare(true, stopped);
	for (size_t chunk = 0; chunk < CHUNKS; chunk++)
		table[chunk * CHUNK_ROWS][pick(actor, STORERS)] = -1;
	if (stopped && way > 2) {
		CHECK(!heap_reopen(&heap) && !heap_pause(&heap, KGC_PAUSE_YOUNG));
		check_links();
	}
	_exit(0);
}

static void fork_child(struct actor *actor)
{
	bool stopped = pick(actor, 4);
	pid_t child;

	if (stopped)
		pthread_mutex_lock(&world);
	child = spawn();
	if (!child)
		be_child(actor, stopped);
	if (stopped)
		pthread_mutex_unlock(&world);
	CHECK(!reap(child));
	STORE(forks, forks + 1);
	next_random(&actor->random);
	usleep(pick(actor, 60000));
}

static enum kgc_pause_kind pick_pause(struct actor *actor)
{
	if (STATUS(&heap, cycle) == KGC_CYCLE_MARKED)
		return KGC_PAUSE_REMARK;
	return STATUS(&heap, cycle) == KGC_CYCLE_IDLE && !pick(actor, 8) ?
		       KGC_PAUSE_CONCURRENT_START :
		       KGC_PAUSE_YOUNG;
}

static void pause_with_one_held(struct actor *actor)
{
	static const __u32 busy;
	struct storer *storer = &storers[pick(actor, STORERS)];
	struct kgc_held_thread thread = { .busy = (uintptr_t)&busy, .tid = LOAD(storer->tid) };
	struct kgc_ioc_hold arg = { sizeof(arg), SIGUSR1, (uintptr_t)&thread };
	int err = call(heap.fd, KGC_IOC_HOLD, &arg);
	unsigned long stores = LOAD(storer->stores);

	CHECK(!err || err == -EOPNOTSUPP);
	CHECK(!heap_pause(&heap, pick_pause(actor)));
	CHECK(err || thread.out_result != KGC_HOLD_HELD || LOAD(storer->stores) == stores);
	arg.threads = 0;
	CHECK(call(heap.fd, KGC_IOC_HOLD, &arg) == err);
}

static void collect(struct actor *actor)
{
	struct kgc_range roots = heap_roots(&heap);

	pthread_mutex_lock(&world);
	if (pauses % 16 == 15) {
		/* The first outgrows what is mapped. */
		CHECK(heap_alloc(&heap, KGC_KIND_POINTER_FREE,
				 (pauses < 16 ? 6 : 2) * KGC_CHUNK_SIZE));
		CHECK(!heap_pause_with(&heap, KGC_PAUSE_FULL, KGC_PAUSE_RELEASE, &roots, 1));
		CHECK(write_file("/sys/module/kgc/parameters/harvest",
				 pick(actor, 3) ? "auto" : "unmap"));
	} else if (pick(actor, 3)) {
		CHECK(!heap_pause(&heap, pick_pause(actor)));
	} else {
		pause_with_one_held(actor);
	}
	check_links();
	STORE(pauses, pauses + 1);
	pthread_mutex_unlock(&world);
	usleep(pick(actor, 15000));
}

static void *act(void *arg)
{
	struct actor *actor = arg;

	while (!LOAD(stop))
		actor->step(actor);
	return NULL;
}

void bustle(unsigned long seed, bool (*enough)(void))
{
	struct actor actors[] = {
		{ .step = store },	{ .step = store },   { .step = store },
		{ .step = store_link }, { .step = pin },     { .step = protect },
		{ .step = fork_child }, { .step = collect },
	};
	const size_t nr_actors = sizeof(actors) / sizeof(*actors);

	CHECK(!heap_create(&heap, GIB, 0) && !heap_set(&heap, KGC_OPT_WORKERS, 2));
	CHECK(!heap_set(&heap, KGC_OPT_TEST,
			KGC_TEST_COOL_EAGERLY | KGC_TEST_WAKE_ALWAYS | KGC_TEST_REFINE_EAGERLY));
	table = heap.roots.objects[0] = heap_alloc(&heap, KGC_KIND_CONSERVATIVE, TABLE_BYTES);
	shadow = mmap(NULL, TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		      0);
	CHECK(table && shadow != MAP_FAILED && !heap_settle(&heap));

	for (size_t i = 0; i < nr_actors; i++) {
		actors[i].number = i;
		actors[i].random = next_random(&seed);
		CHECK(!pthread_create(&actors[i].thread, NULL, act, &actors[i]));
	}
	while (LOAD(forks) < MIN_FORKS || LOAD(pauses) < MIN_PAUSES || !enough())
		usleep(20000);
	STORE(stop, true);
	for (size_t i = 0; i < nr_actors; i++)
		pthread_join(actors[i].thread, NULL);
	compare(false, true);
}
