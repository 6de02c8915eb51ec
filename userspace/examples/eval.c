// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Running nodes. A frame is a vector in the heap, and @frame is the root that holds the current one. */
#include <math.h>
#include <stdio.h>

#include "lisp.h"

/* Enough for the operands of forms as wide and as deep as compile.c allows. */
#define STACK_MARGIN 2048
#define MAX_C_STACK (4 << 20)
#define INLINE static inline __attribute__((always_inline))

value stack[STACK_SLOTS], *top = stack, globals[MAX_SYMBOLS];
static value truth;
static uintptr_t c_stack_limit;

INLINE double number_of(value v)
{
	double n;

	if (v < FIRST_NUMBER)
		die("an operand is not a number");
	v = ~v;
	memcpy(&n, &v, sizeof(n));
	return n;
}

INLINE void *as(enum tag tag, value v)
{
	static const char *const names[] = {
		[PAIR] = "pair", [CLOSURE] = "function", [TABLE] = "table"
	};

	if (!is(v, tag))
		die("an operand is not a %s", names[tag]);
	return unbox(v);
}

static void show(FILE *file, value v)
{
	if (v >= FIRST_NUMBER)
		fprintf(file, "%.15g", number_of(v));
	else if (is(v, SYMBOL))
		fputs(((struct symbol *)unbox(v))->name, file);
	else
		fputs(v ? "<object>" : "nil", file);
}

INLINE value *place(const struct node *node, value frame)
{
	if (node->op == OP_GLOBAL)
		return node->global;
	for (unsigned int depth = node->depth; depth; depth--)
		frame = *(value *)unbox(frame);
	return (value *)unbox(frame) + node->index;
}

static value eval(const struct node *node, const value *frame);
static value primitive(const struct node *node, const value *frame);

INLINE value operand(const struct node *node, const value *frame)
{
	if (node->op == OP_LOCAL || node->op == OP_GLOBAL)
		return *place(node, *frame);
	if (node->op == OP_CONSTANT)
		return node->constant;
	return node->op >= OP_ADD ? primitive(node, frame) : eval(node, frame);
}

INLINE value *push_operands(const struct node *node, unsigned int count, const value *frame)
{
	value *args = top;

	for (unsigned int i = 0; i < count; i++) {
		args[i] = operand(node->args[i], frame);
		top = &args[i + 1];
	}
	return args;
}

INLINE value apply(enum op op, value *args)
{
	struct pair *pair;

	switch (op) {
	case OP_ADD:
		return number(number_of(args[0]) + number_of(args[1]));
	case OP_SUBTRACT:
		return number(number_of(args[0]) - number_of(args[1]));
	case OP_MULTIPLY:
		return number(number_of(args[0]) * number_of(args[1]));
	case OP_DIVIDE:
		return number(number_of(args[0]) / number_of(args[1]));
	case OP_MODULO:
		return number(fmod(number_of(args[0]), number_of(args[1])));
	case OP_LESS:
		return number_of(args[0]) < number_of(args[1]) ? truth : NIL;
	case OP_SAME:
		return args[0] == args[1] ? truth : NIL;
	case OP_CONS:
		/* Allocate first, and read the operands afterwards. */
		pair = allocate(SHAPE_PAIR, sizeof(*pair));
		*pair = (struct pair){ args[0], args[1] };
		return box(PAIR, pair);
	case OP_CAR:
		return ((struct pair *)as(PAIR, args[0]))->car;
	case OP_CDR:
		return ((struct pair *)as(PAIR, args[0]))->cdr;
	case OP_IS_PAIR:
		return is(args[0], PAIR) ? truth : NIL;
	case OP_TABLE:
	case OP_WEAK_TABLE:
		return table_new(op == OP_WEAK_TABLE);
	case OP_GET:
		return table_get(as(TABLE, args[0]), args[1]);
	case OP_PUT:
		as(TABLE, args[0]);
		table_put(args);
		return args[2];
	case OP_COUNT:
		return number(table_count(as(TABLE, args[0])));
	case OP_COLLECT:
		collect();
		return NIL;
	default:
		if (args[0] == args[1])
			return truth;
		show(stderr, args[1]);
		fputc('\n', stderr);
		die("that is not the value that the script expects");
	}
}

/* A case for each primitive, in which the compiler keeps only its own part of apply(). */
#define APPLY(op, name, operands)                                              \
	case OP_##op: {                                                        \
		result = apply(OP_##op, push_operands(node, operands, frame)); \
		break;                                                         \
	}

static value primitive(const struct node *node, const value *frame)
{
	value *args = top, result = NIL;

	switch (node->op) {
		PRIMITIVES(APPLY)
	default:
		break;
	}
	top = args;
	return result;
}

/* Makes a frame of @args, and leaves only that on the stack from @base up. */
INLINE const value *enter(value *base, const value *args, unsigned int count)
{
	value *frame = allocate(SHAPE_VECTOR, count * sizeof(value));

	if (top > stack + STACK_SLOTS - STACK_MARGIN ||
	    (uintptr_t)__builtin_frame_address(0) < c_stack_limit)
		die("calls are nested too deeply");
	for (unsigned int i = 0; i < count; i++)
		frame[i] = args[i];
	*base = box(VECTOR, frame);
	top = base + 1;
	return base;
}

static value statement(const struct node *node, const value *frame)
{
	struct closure *closure;
	value result = NIL, *args;

	switch (node->op) {
	case OP_FN:
		closure = allocate(SHAPE_CLOSURE, sizeof(*closure));
		*closure = (struct closure){ node, *frame };
		return box(CLOSURE, closure);
	case OP_SET:
		result = operand(node->args[1], frame);
		*place(node->args[0], *frame) = result;
		return result;
	default:
		for (args = push_operands(node, node->count, frame); args < top; args++) {
			show(stdout, *args);
			putchar(args + 1 < top ? ' ' : '\n');
		}
		return NIL;
	}
}

/* What is in tail position goes round the loop, and takes no more stack. */
static value eval(const struct node *node, const value *frame)
{
	value *base = top, *args, result;
	const struct closure *closure;

	for (;;) {
		switch (node->op) {
		case OP_IF:
			node = node->args[operand(node->args[0], frame) ? 1 : 2];
			continue;
		case OP_DO:
			for (unsigned int i = 0; i < node->count - 1; i++)
				operand(node->args[i], frame);
			node = node->args[node->count - 1];
			continue;
		case OP_LET:
			result = operand(node->args[0], frame);
			*top++ = *frame;
			*top++ = result;
			frame = enter(base, top - 2, 2);
			node = node->args[1];
			continue;
		case OP_CALL:
			args = push_operands(node, node->count, frame);
			closure = as(CLOSURE, args[0]);
			if (closure->code->nr_parameters != node->count - 1)
				die("a function of %u parameters got %u arguments",
				    closure->code->nr_parameters, node->count - 1);
			args[0] = closure->frame;
			node = closure->code->args[0];
			frame = enter(base, args, top - args);
			continue;
		case OP_FN:
		case OP_SET:
		case OP_PRINT:
			result = statement(node, frame);
			break;
		default:
			result = operand(node, frame);
		}
		top = base;
		return result;
	}
}

void run(const char *text)
{
	const value no_frame = NIL;
	const struct node *node;

	truth = symbol("t", 1);
	c_stack_limit = (uintptr_t)__builtin_frame_address(0) - MAX_C_STACK;
	while ((node = compile(&text)))
		eval(node, &no_frame);
}
