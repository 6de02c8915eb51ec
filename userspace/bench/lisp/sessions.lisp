; SPDX-License-Identifier: GPL-2.0 OR MIT
; A server's heap: a table of long-lived sessions, each a closure over a tree. A request reads one
; session through short-lived lists and closures, and every fourth replaces it.

(set sessions 50000)
(set requests 300000)

(set tree (fn (depth leaf)
  (if (< depth 1) (cons leaf 1) (cons (tree (- depth 1) leaf) (tree (- depth 1) leaf)))))
(set leaves (fn (tree list)
  (if (pair? (car tree)) (leaves (car tree) (leaves (cdr tree) list)) (cons (car tree) list))))
(set fold (fn (f sum list) (if list (fold f (f sum (car list)) (cdr list)) sum)))
(set map (fn (f list) (fold (fn (done x) (cons (f x) done)) nil list)))

(set session (fn (id)
  (let state (tree 5 id)
    (fn (weight) (fold (fn (a b) (+ a b)) 0 (map (fn (x) (* x weight)) (leaves state nil)))))))

(set all (table))
(set open (fn (id) (if (< id sessions) (do (put all id (session id)) (open (+ id 1))) nil)))
(set serve (fn (n total)
  (if (< n requests)
      (let id (% (* n 7919) sessions)
        (let answer ((get all id) 0.5)
          (expect (* id 16) answer)
          (if (= 0 (% n 4)) (put all id (session id)) nil)
          (serve (+ n 1) (+ total answer))))
      total)))

(open 0)
(print 'served requests 'requests, 'total (serve 0 0))
