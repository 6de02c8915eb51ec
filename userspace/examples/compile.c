// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * From text to nodes. Besides calls and the primitives, there are 'SYMBOL, (fn (NAME...) BODY...),
 * (if TEST THEN ELSE), (let NAME VALUE BODY...),
 * (set NAME VALUE), (do BODY...) and (print VALUE...).
 */
#include <stdlib.h>

#include "lisp.h"

#define MAX_ARGS 16
#define MAX_CODE_WORDS 65536
#define MAX_NESTING 100
#define SPACE " \t\r\n"
#define PRIMITIVE(op, name, operands) { OP_##op, name, operands },

/* The names of a frame's slots, after the first, which holds the enclosing frame. */
struct scope {
	const struct scope *outer;
	unsigned int count;
	value names[MAX_ARGS];
};

static const char *next;

value symbol(const char *name, size_t length)
{
	static struct symbol symbols[MAX_SYMBOLS];

	for (size_t i = 0; i < MAX_SYMBOLS; i++) {
		if (!symbols[i].name)
			symbols[i] = (struct symbol){ strndup(name, length), &globals[i] };
		if (!symbols[i].name)
			die("out of memory");
		if (!strncmp(symbols[i].name, name, length) && !symbols[i].name[length])
			return box(SYMBOL, &symbols[i]);
	}
	die("more than %d symbols", MAX_SYMBOLS);
}

static char peek(void)
{
	for (next += strspn(next, SPACE); *next == ';'; next += strspn(next, SPACE))
		next += strcspn(next, "\n");
	return *next;
}

/* Takes @token if it comes next. */
static bool take(const char *token)
{
	size_t length = strlen(token);

	if (!peek() || strncmp(next, token, length) != 0 ||
	    (!strchr("()'", *token) && strcspn(next, SPACE "();") != length))
		return false;
	next += length;
	return true;
}

static value take_name(void)
{
	size_t length = peek() ? strcspn(next, SPACE "();") : 0;

	if (!length)
		die("expected a name or a number before %.20s", *next ? next : "the end");
	next += length;
	return symbol(next - length, length);
}

static struct node *make(enum op op, unsigned int count, const struct node *const *args)
{
	static uint64_t code[MAX_CODE_WORDS];
	static size_t used;
	struct node *node = (struct node *)&code[used];

	used += sizeof(*node) / sizeof(*code) + count;
	if (used > MAX_CODE_WORDS)
		die("the scripts need more than %d words of code", MAX_CODE_WORDS);
	node->op = op;
	for (; node->count < count; node->count++)
		node->args[node->count] = args[node->count];
	return node;
}

static struct node *constant(value v)
{
	struct node *node = make(OP_CONSTANT, 0, NULL);

	node->constant = v;
	return node;
}

static struct node *variable(const struct scope *scope)
{
	struct node *node = make(OP_LOCAL, 0, NULL);
	value name = take_name();

	for (; scope; scope = scope->outer, node->depth++) {
		for (node->index = scope->count; node->index; node->index--)
			if (scope->names[node->index - 1] == name)
				return node;
	}
	node->op = OP_GLOBAL;
	node->global = ((struct symbol *)unbox(name))->global;
	return node;
}

static const struct node *expression(const struct scope *scope);

/* The expressions up to the closing parenthesis, after @first unless that is NULL. */
static struct node *rest(enum op op, const struct node *first, const struct scope *scope)
{
	const struct node *args[MAX_ARGS] = { first };
	unsigned int count = !!first;

	while (!take(")")) {
		if (count == MAX_ARGS)
			die("a form has more than %d parts", MAX_ARGS);
		args[count++] = expression(scope);
	}
	if (!count && (op == OP_DO || op == OP_CALL))
		die("a form is empty before %.20s", next);
	return make(op, count, args);
}

static const struct node *body(const struct scope *scope)
{
	struct node *node = rest(OP_DO, NULL, scope);

	return node->count == 1 ? node->args[0] : node;
}

static const struct node *lambda(const struct scope *scope)
{
	struct scope inner = { .outer = scope };
	struct node *node;

	if (!take("("))
		die("expected parameters before %.20s", next);
	while (inner.count < MAX_ARGS - 1 && peek() != ')')
		inner.names[inner.count++] = take_name();
	if (!take(")"))
		die("a function has more than %d parameters", MAX_ARGS - 1);
	node = make(OP_FN, 1, (const struct node *[]){ body(&inner) });
	node->nr_parameters = inner.count;
	return node;
}

static const struct node *counted(const struct node *node, const char *name, unsigned int count)
{
	if (node->count != count)
		die("%s takes %u operands, not %u", name, count, node->count);
	return node;
}

static const struct node *form(const struct scope *scope)
{
	static const struct {
		enum op op;
		const char *name;
		unsigned int operands;
	} primitives[] = { PRIMITIVES(PRIMITIVE) };

	if (take("fn"))
		return lambda(scope);
	if (take("if"))
		return counted(rest(OP_IF, NULL, scope), "if", 3);
	if (take("do"))
		return body(scope);
	if (take("set"))
		return counted(rest(OP_SET, variable(scope), scope), "set", 2);
	if (take("print"))
		return rest(OP_PRINT, NULL, scope);
	if (take("let")) {
		struct scope inner = { scope, 1, { take_name() } };
		const struct node *initial = expression(scope);

		return make(OP_LET, 2, (const struct node *[]){ initial, body(&inner) });
	}
	for (size_t i = 0; i < sizeof(primitives) / sizeof(*primitives); i++) {
		if (take(primitives[i].name))
			return counted(rest(primitives[i].op, NULL, scope), primitives[i].name,
				       primitives[i].operands);
	}
	return rest(OP_CALL, NULL, scope);
}

static const struct node *expression(const struct scope *scope)
{
	static unsigned int nesting;
	const struct node *node;

	if (take("'"))
		return constant(take_name());
	if (take("nil"))
		return constant(NIL);
	if (*next >= '0' && *next <= '9')
		return constant(number(strtod(next, (char **)&next)));
	if (!take("("))
		return variable(scope);
	if (++nesting > MAX_NESTING)
		die("forms are nested more than %d deep", MAX_NESTING);
	node = form(scope);
	nesting--;
	return node;
}

const struct node *compile(const char **text)
{
	const struct node *node;

	next = *text;
	node = peek() ? expression(NULL) : NULL;
	*text = next;
	return node;
}
