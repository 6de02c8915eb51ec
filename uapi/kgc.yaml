# SPDX-License-Identifier: GPL-2.0 OR MIT
---
name: kgc
protocol: genetlink
uapi-header: kgc/netlink.h

doc: |
  Inspects and steers the heaps of the kgc module.

  A request names a heap by `id`, by its owner's `pid`, or by both. It fails with ESRCH if there is
  none, and ENOTUNIQ if the process has several. Process ids are those of the sender's PID namespace,
  outside of which it sees nothing.

  Every request needs ptrace's right to read that process, and fails with EPERM without it. `set`,
  `collect` and `walk` need the right to attach too, and fail with EACCES if only that is missing.
  The sender's rights count, as they are when it sends; the ids and capabilities that the socket was
  opened with must suffice as well.

  No command waits for the heap's owner. `subscribe`, `collect` and `walk` are acknowledged at once
  and stay open until `done-ntf` ends them or the socket is closed. A user can have 128 open, and
  then gets EMFILE. A notification that does not fit the socket is lost, and the next read fails
  with ENOBUFS.

definitions:
  - name: pause-kind
    type: enum
    entries: [auto, young, full, concurrent-start, remark, verify]
  - name: cause
    type: enum
    entries: [caller, admin, nursery-full, old-full, marking-done, marker-outrun, young-futile,
              writes-untracked, no-memory, fragmented, finalizers, reliance, old-stale,
              memory-limit]
  - name: reliance
    type: enum
    entries: [none, mark-procedures, type-descriptors, mark-bits]
  - name: memory-source
    type: enum
    entries: [none, machine, max, high, v1]
  - name: phase-id
    type: enum
    entries: [log, harvest, thread-roots, metadata-roots, other-roots, unit-barrier, weak-units,
              card-scan, trace, termination, callbacks, preserve-marker-referents,
              soft-references, weak-references, final-references, phantom-references, ephemerons,
              finalizers, weak-links, enqueue, weak-tables, unload, pin, object-copy,
              evacuation-failure, update-pointers, sweep, merge, verify, assist-marker, cool]
  - name: check
    type: enum
    entries: [none, card, pointer, lost, accounts, unit, undescribed, poison, scribble]
  - name: cycle
    type: enum
    entries: [idle, marking, marked, sweeping]
  - name: concurrency
    type: enum
    entries: [never, auto, always]
  - name: scan
    type: enum
    entries: [none, conservative, layout, callback, reference, weak-table]
  - name: stop-reason
    type: enum
    entries: [none, pause, walk, fork]

attribute-sets:
  - name: kgc
    attributes:
      - { name: id, type: u32 }
      - { name: pid, type: u32 }
      - { name: uid, type: u32 }
      - name: comm
        type: string
        doc: The owner's name when it made the heap. These are the owner's bytes, not always UTF-8.
      - { name: stats, type: nest, nested-attributes: stats }
      - { name: pauses, type: nest, nested-attributes: pauses }
      - { name: options, type: nest, nested-attributes: options }
      - { name: row, type: nest, nested-attributes: row }
      - { name: pause, type: nest, nested-attributes: pause }
      - { name: phase, type: nest, nested-attributes: phase, multi-attr: true }
      - { name: span, type: nest, nested-attributes: span, multi-attr: true }
      - { name: failure, type: nest, nested-attributes: failure }
      - name: timeline
        type: flag
        doc: Add a span for each worker's part in each phase.
      - { name: kind, type: u32, enum: pause-kind }
      - name: pipe
        type: u32
        doc: The sender's descriptor for a pipe's writing end, made with the socket's credentials.
      - name: in-place
        type: flag
        doc: The owner is to stay stopped for the walk, and not leave it to a child.
      - name: error
        type: u32
        doc: A positive errno; absent on success.
      - name: harvest
        type: string
        doc: How dirty bits are read, `helper` or `unmap`.
      - { name: stop, type: nest, nested-attributes: stop }
      - name: all-stops
        type: flag
        doc: Also send a `stop-ntf` for each stop that is no pause.
      - name: abi
        type: u32
        doc: The KGC_ABI of the module. One that sends none has 1.
      - { name: causes, type: nest, nested-attributes: causes }
  - name: stats
    doc: |
      Those without a description are as in struct kgc_status, except that in the child of a fork
      every counter starts from 0.
    attributes:
      - { name: committed-bytes, type: u64 }
      - { name: block-bytes, type: u64 }
      - { name: old-bytes, type: u64 }
      - { name: young-bytes, type: u64 }
      - { name: goal-bytes, type: u64 }
      - { name: allocated-bytes, type: u64 }
      - name: allocation-rate
        type: u64
        doc: Bytes a second, over at least the last two seconds.
      - { name: collections, type: u64 }
      - { name: pause-ns, type: u64 }
      - name: pause-p50-ns
        type: u64
        doc: Percentiles are over the last 128 pauses, and rounded down to microseconds.
      - { name: pause-p90-ns, type: u64 }
      - { name: pause-p99-ns, type: u64 }
      - name: pause-max-ns
        type: u64
        doc: The longest pause ever.
      - { name: dirty-cards, type: u64 }
      - name: worker-cpu-ns
        type: u64
        doc: CPU time of kthreads and donated threads.
      - name: age-ns
        type: u64
        doc: Time since the heap was made.
      - { name: cycle, type: u64, enum: cycle }
      - { name: tracked, type: u64 }
      - { name: forks, type: u64 }
      - { name: fork-ns, type: u64 }
      - { name: fork-copied-bytes, type: u64 }
      - { name: shared-bytes, type: u64 }
      - name: stops
        type: u64
        doc: Pauses, walks and forks, as the owner timed them. If it times none, its pauses.
      - { name: stopped-ns, type: u64 }
      - name: stopped-p50-ns
        type: u64
        doc: Percentiles are over the last 128 stops.
      - { name: stopped-p90-ns, type: u64 }
      - { name: stopped-p99-ns, type: u64 }
      - { name: stopped-max-ns, type: u64 }
      - { name: walks, type: u64 }
      - { name: walk-ns, type: u64 }
      - name: reliance
        type: u64
        enum: reliance
        doc: What the program relies on that makes every collection full.
      - name: failed-allocations
        type: u64
        doc: Those that the owner has reported with KGC_IOC_FAILED.
      - name: memory-source
        type: u64
        enum: memory-source
        doc: This and the next three are as in struct kgc_status.
      - { name: memory-limit-bytes, type: u64 }
      - { name: available-bytes, type: u64 }
      - { name: starved, type: u64 }
  - name: pauses
    doc: Completed pauses of each kind.
    attributes:
      - { name: auto, type: u64 }
      - { name: young, type: u64 }
      - { name: full, type: u64 }
      - { name: concurrent-start, type: u64 }
      - { name: remark, type: u64 }
      - { name: verify, type: u64 }
  - name: causes
    doc: The same pauses, by their cause.
    attributes:
      - { name: caller, type: u64 }
      - { name: admin, type: u64 }
      - { name: nursery-full, type: u64 }
      - { name: old-full, type: u64 }
      - { name: marking-done, type: u64 }
      - { name: marker-outrun, type: u64 }
      - { name: young-futile, type: u64 }
      - { name: writes-untracked, type: u64 }
      - { name: no-memory, type: u64 }
      - { name: fragmented, type: u64 }
      - { name: finalizers, type: u64 }
      - { name: reliance, type: u64 }
      - { name: old-stale, type: u64 }
      - { name: memory-limit, type: u64 }
  - name: options
    doc: As in enum kgc_option.
    attributes:
      - { name: workers, type: u64 }
      - { name: max-heap, type: u64 }
      - { name: min-heap, type: u64 }
      - { name: pause-goal-us, type: u64 }
      - { name: soft-ms-per-mib, type: u64 }
      - { name: verify, type: u64 }
      - { name: concurrent, type: u64, enum: concurrency }
      - { name: nursery, type: u64 }
      - { name: growth-percent, type: u64 }
      - { name: mark-stack, type: u64 }
      - { name: unloading, type: u64 }
      - { name: attached, type: u64 }
      - { name: profile, type: u64 }
  - name: row
    doc: The objects of one kind and size, counting those not yet found dead.
    attributes:
      - { name: kind, type: u64 }
      - { name: scan, type: u64, enum: scan }
      - name: size
        type: u64
        doc: Bytes in each object, or 0 for large objects.
      - { name: objects, type: u64 }
      - { name: bytes, type: u64 }
      - { name: old-objects, type: u64 }
  - name: pause
    doc: As in struct kgc_report.
    attributes:
      - { name: kind, type: u64, enum: pause-kind }
      - { name: cause, type: u64, enum: cause }
      - { name: sequence, type: u64 }
      - { name: start-ns, type: u64 }
      - { name: pause-ns, type: u64 }
      - { name: workers, type: u64 }
      - { name: used-before, type: u64 }
      - { name: used-after, type: u64 }
      - { name: committed-bytes, type: u64 }
      - { name: dirty-cards, type: u64 }
      - { name: tenured-bytes, type: u64 }
      - { name: copied-bytes, type: u64 }
      - { name: links-cleared, type: u64 }
      - { name: finalizers-ready, type: u64 }
  - name: phase
    doc: As in struct kgc_phase_report.
    attributes:
      - { name: phase, type: u64, enum: phase-id }
      - { name: workers, type: u64 }
      - { name: min-ns, type: u64 }
      - { name: max-ns, type: u64 }
      - { name: sum-ns, type: u64 }
      - { name: work, type: u64 }
  - name: span
    doc: One worker's part in one phase.
    attributes:
      - { name: phase, type: u64, enum: phase-id }
      - { name: worker, type: u64 }
      - name: start-ns
        type: u64
        doc: When the worker first entered the phase, on CLOCK_MONOTONIC.
      - name: ns
        type: u64
        doc: Its time there, summed over every visit.
      - { name: work, type: u64 }
  - name: failure
    doc: As in struct kgc_failure.
    attributes:
      - { name: check, type: u64, enum: check }
      - { name: object, type: u64 }
      - { name: slot, type: u64 }
      - { name: value, type: u64 }
  - name: stop
    doc: As in struct kgc_ioc_stopped. The owner gave these, and nothing checked the times.
    attributes:
      - { name: reason, type: u64, enum: stop-reason }
      - { name: start-ns, type: u64 }
      - { name: stopped-ns, type: u64 }

operations:
  list:
    - name: get
      doc: Reads one heap's figures, or dumps those of every heap that the caller may see.
      attribute-set: kgc
      do:
        request:
          attributes: [id, pid]
        reply: &heap
          attributes: [id, pid, uid, comm, stats, pauses, options, causes]
      dump:
        reply: *heap
    - name: set
      doc: |
        Sets all the options or, if one is refused, none: with EINVAL for a value out of range, or
        EOPNOTSUPP for `unloading` and `attached`, which are the program's to set.
      attribute-set: kgc
      do:
        request:
          attributes: [id, pid, options]
    - name: census
      doc: Counts a heap's objects. The first message names the heap, and each other has one row.
      attribute-set: kgc
      dump:
        request:
          attributes: [id, pid]
        reply:
          attributes: [id, pid, uid, comm, row]
    - name: subscribe
      doc: |
        Asks for a `pause-ntf` after each pause of one heap or, if none is named, of every heap
        that the caller may see. `done-ntf` follows when the named heap or the module goes.
      attribute-set: kgc
      do:
        request:
          attributes: [id, pid, timeline, all-stops]
    - name: collect
      doc: |
        Asks the owner for a young, full, concurrent-start or verify pause, which `done-ntf` then
        describes.
      attribute-set: kgc
      do:
        request:
          attributes: [id, pid, kind]
    - name: walk
      doc: |
        Asks the owner to walk its heap from the roots, and write a recording to the pipe.
        `done-ntf` says that it has taken the pipe; nothing checks what it writes. It gives up
        when the pipe has no reader, or has been full for three seconds in all, less 0.6 s for
        each MB that is read.
      attribute-set: kgc
      do:
        request:
          attributes: [id, pid, pipe, in-place]
    - name: module-get
      value: 8
      doc: Describes the module.
      attribute-set: kgc
      do:
        reply:
          attributes: [harvest, abi]
    - name: pause-ntf
      doc: A pause has ended.
      attribute-set: kgc
      event:
        attributes: [id, pid, uid, comm, error, pause, failure, phase, span, stop]
    - name: done-ntf
      value: 11
      doc: |
        A request is over. Its error is ESRCH if the heap has gone, ENODEV if the module has,
        EUCLEAN if the verifier found a fault, EMFILE if the owner cannot take a pipe, and EPERM or
        EACCES if the owner has changed its credentials so that the sender's rights fall short.
      attribute-set: kgc
      event:
        attributes: [id, pid, uid, comm, error, pause, failure, phase, stop]
    - name: stop-ntf
      doc: The owner was stopped for a walk, a fork, or a pause that failed before it began.
      attribute-set: kgc
      event:
        attributes: [id, pid, uid, comm, stop]
