;; SPDX-License-Identifier: GPL-2.0 OR MIT
;; Guile keeps its symbols in a weak set with open addressing, so each new one moves other links.
(use-modules (system base compile))

(define kept
  (compile '(let ((kept (make-vector 50000 #f)))
              (do ((i 0 (+ i 1))) ((= i 700000) kept)
                (vector-set! kept (modulo i 50000) (string->symbol (number->string i)))))
           #:optimization-level 1))

(unless (eq? (vector-ref kept 0) (string->symbol "650000"))
  (error "a symbol that was kept has left the table"))
(display "{}\n")
