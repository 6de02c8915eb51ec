; SPDX-License-Identifier: GPL-2.0 OR MIT
; A weak table forgets the keys that nothing else holds.

(set notes (weak-table))
(set annotate (fn (n kept)
  (if (< n 1)
      kept
      (let key (table)
        (put key 'number n)
        (put notes key (* n n))
        (annotate (- n 1) (if (= 0 (% n 10)) (cons key kept) kept))))))
(set reread (fn (keys)
  (if keys
      (let n (get (car keys) 'number)
        (expect (* n n) (get notes (car keys)))
        (reread (cdr keys)))
      nil)))

(set kept (annotate 5000 nil))
(collect)
(reread kept)
(expect 500 (count notes))
(print 'weak: (count notes) 'of 5000 'keys 'kept)
