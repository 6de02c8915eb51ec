/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads the variables that ask for files. The caller has the world lock. */
#ifndef LIBKGC_API_EVIDENCE_H
#define LIBKGC_API_EVIDENCE_H

int lk_evidence_from_environment(void);

#endif
