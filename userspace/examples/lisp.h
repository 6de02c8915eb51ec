/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * kgc-example: a small Lisp with NaN-boxed values, closures, and tables that may be weak.
 *
 * It is precise, and any allocation may move every object. So a value that has to outlast one is kept
 * on the value stack, and read from there afterwards.
 */
#ifndef LISP_H
#define LISP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/*
 * A number is a double with its bits inverted. That leaves the words below FIRST_NUMBER, NaNs that no
 * arithmetic makes, for a tag and a payload; and it makes zeroed memory read as NIL.
 */
typedef uint64_t value;

enum tag {
	SPECIAL,
	PAIR,
	CLOSURE,
	TABLE,
	VECTOR, /* a frame, or half of a table */
	SYMBOL,
};

/* The benchmark also builds this on libgc, which sees a pointer only if its tag is in the low bits. */
#ifndef TAG_SHIFT
#define TAG_SHIFT 48
#endif

#define FIRST_NUMBER (7ULL << 48)
#define PAYLOAD_MASK 0x0000fffffffffff0ULL
#define TAG(tag) ((value)(tag) << TAG_SHIFT)
#define NIL 0

static inline bool is(value v, enum tag tag)
{
	return (v & ~PAYLOAD_MASK) == TAG(tag);
}

static inline bool is_object(value v)
{
	return is(v, PAIR) || is(v, CLOSURE) || is(v, TABLE) || is(v, VECTOR);
}

static inline value box(enum tag tag, const void *payload)
{
	return TAG(tag) | (uintptr_t)payload;
}

static inline void *unbox(value v)
{
	return (void *)(uintptr_t)(v & PAYLOAD_MASK);
}

static inline value number(double n)
{
	value bits;

	memcpy(&bits, &n, sizeof(bits));
	return ~bits;
}

struct pair {
	value car, cdr;
};

struct closure {
	const struct node *code;
	value frame;
};

struct table {
	value keys, values;
	uint32_t room, filled;
	bool weak;
};

/* A symbol is never freed, and lies outside the heap. */
struct symbol {
	_Alignas(16) const char *name;
	value *global;
};

#define STACK_SLOTS 16384
#define MAX_SYMBOLS 1024

/* The roots. */
extern value stack[STACK_SLOTS], *top, globals[MAX_SYMBOLS];

/* main.c */
__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);

/* memory.c: all that knows of the collector */
enum shape {
	SHAPE_PAIR,
	SHAPE_CLOSURE,
	SHAPE_TABLE,
	SHAPE_VECTOR,
	SHAPE_WEAK_VECTOR, /* a value that dies becomes NIL */
	NR_SHAPES,
};

void memory_start(bool moving);
void memory_finish(void);
/* For when something has gone wrong, and the collector may know why. */
void memory_explain(void);
void *allocate(enum shape shape, size_t size);
void store_weakly(value *slot, value v);
uint64_t identity_hash(const void *object);
void collect(void);

/* table.c; @args are on the stack */
value table_new(bool weak);
value table_get(const struct table *table, value key);
void table_put(value *args);
size_t table_count(const struct table *table);

/* Each primitive's opcode, name and number of operands. */
/* clang-format off */
#define PRIMITIVES(X) \
	X(ADD, "+", 2) X(SUBTRACT, "-", 2) X(MULTIPLY, "*", 2) X(DIVIDE, "/", 2) \
	X(MODULO, "%", 2) X(LESS, "<", 2) X(SAME, "=", 2) X(CONS, "cons", 2) X(CAR, "car", 1) \
	X(CDR, "cdr", 1) X(IS_PAIR, "pair?", 1) X(TABLE, "table", 0) X(WEAK_TABLE, "weak-table", 0) \
	X(GET, "get", 2) X(PUT, "put", 3) X(COUNT, "count", 1) X(COLLECT, "collect", 0) \
	X(EXPECT, "expect", 2)
#define OPCODE(op, name, operands) OP_##op,

enum op {
	OP_CONSTANT, OP_GLOBAL, OP_LOCAL, OP_SET, OP_IF, OP_DO, OP_FN, OP_LET, OP_CALL, OP_PRINT,
	PRIMITIVES(OPCODE)
};
/* clang-format on */

/* Code. It holds only numbers and symbols, so it is no root. */
struct node {
	enum op op;
	unsigned int count; /* of @args */
	union {
		value constant;
		value *global;
		unsigned int nr_parameters;
		struct {
			unsigned int depth, index;
		};
	};
	const struct node *args[];
};

/* compile.c */
value symbol(const char *name, size_t length);
/* The next expression of *@text, or NULL at its end. */
const struct node *compile(const char **text);

/* eval.c */
void run(const char *text);

#endif
