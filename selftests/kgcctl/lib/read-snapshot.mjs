// SPDX-License-Identifier: GPL-2.0 OR MIT
//
// usage: read-snapshot.mjs FILE [allocations]
// Loads a snapshot with the code of Chrome DevTools, and prints what its Summary view would show.
import { createReadStream } from 'node:fs';

const toolkit = `${process.env.KGC_CACHE}/checkers/node_modules/heap-snapshot-toolkit/index.js`;
const { parse } = await import(toolkit);

const snapshot = await parse(createReadStream(process.argv[2], 'utf-8'));
const summary = {};

for (const { name, count, distance, maxRet } of Object.values(snapshot.aggregatesWithFilter({})))
	summary[name] = { count, distance, retained: maxRet };
// With a second argument, only the functions that allocated objects, and how many each has live.
if (process.argv[3]) {
	const tops = snapshot.allocationTracesTops().filter((top) => top.liveCount);

	console.log(JSON.stringify(Object.fromEntries(tops.map((top) => [top.name, top.liveCount]))));
	process.exit();
}
console.log(JSON.stringify(summary));
