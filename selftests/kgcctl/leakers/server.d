// SPDX-License-Identifier: GPL-2.0 OR MIT
// A service with three leaks. As is usual in D, two of its globals are thread-local.
module shop;

import core.stdc.stdio : fflush, printf, stdout;
import core.sys.posix.unistd : getpid, pause;

class Session
{
	char[] user;

	this(char[] user)
	{
		this.user = user;
	}
}

class Receipt(Number)
{
	Number number;
	char[] text;

	this(Number number, char[] text)
	{
		this.number = number;
		this.text = text;
	}
}

class Listener
{
	char[] topic;
	Listener next;

	this(char[] topic, Listener next)
	{
		this.topic = topic;
		this.next = next;
	}
}

Session[int] sessions;
Receipt!int[] receipts;
__gshared Listener listeners;

void serve(int number)
{
	sessions[number] = new Session(new char[400]);
	receipts ~= new Receipt!int(number, new char[300]);
	listeners = new Listener(new char[200], listeners);
}

void main()
{
	foreach (number; 0 .. 10_000)
		serve(number);
	printf("pid=%d\n", getpid());
	fflush(stdout);
	for (;;)
		pause();
}
