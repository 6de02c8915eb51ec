// SPDX-License-Identifier: GPL-2.0 OR MIT
// Keeps one path in a hundred of many, and measures those.
path[] kept;
for (int i = 0; i < 20000; ++i) {
	path p = (0, 0);
	for (int j = 1; j <= 8; ++j)
		p = p--(j * i, 0);
	if (i % 100 == 0)
		kept.push(p);
}
real total = 0;
for (path p : kept)
	total += point(p, 8).x;
write(round(total));
