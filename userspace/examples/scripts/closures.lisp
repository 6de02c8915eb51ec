; SPDX-License-Identifier: GPL-2.0 OR MIT
; Closures that share and change their frames, long after those have grown old.

(set range (fn (n list) (if (< n 1) list (range (- n 1) (cons n list)))))
(set fold (fn (f sum list) (if list (fold f (f sum (car list)) (cdr list)) sum)))
(set map (fn (f list) (fold (fn (done x) (cons (f x) done)) nil list)))
(set sum (fn (list) (fold (fn (a b) (+ a b)) 0 list)))

(set account (fn (history) (fn (amount) (sum (set history (cons amount history))))))
(set accounts (map (fn (n) (account (cons (/ n 2) nil))) (range 500 nil)))
(set pay (fn (amount) (sum (map (fn (deposit) (deposit amount)) accounts))))

(expect 514125 (car (map pay (range 42 nil))))
(print 'closures: 500 'accounts 'hold (pay 0))
