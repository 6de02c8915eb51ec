; SPDX-License-Identifier: GPL-2.0 OR MIT
; A table that grows while its keys move. They all look alike, and differ only in identity.

(set index (table))
(set fill (fn (n keys)
  (if (< n 1)
      keys
      (let key (if (= 0 (% n 2)) (cons 0 0) (fn () 0))
        (put index key (cons n 'payload))
        (fill (- n 1) (cons key keys))))))
(set check (fn (n keys)
  (if keys
      (do (expect n (car (get index (car keys))))
          (check (+ n 1) (cdr keys)))
      (- n 1))))

(set keys (fill 20000 nil))
(collect)
(expect nil (get index (cons 0 0)))
(expect 20000 (count index))
(print 'tables: (check 1 keys) 'keys 'found 'again)
(set index (set keys nil))
