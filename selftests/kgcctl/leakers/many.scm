;; SPDX-License-Identifier: GPL-2.0 OR MIT
;;
;; Ten million objects, to time kgcctl on: records that are in both a hash table and a list.
(define-module (many)
  #:use-module (srfi srfi-9))

(define-record-type <item> (make-item price number) item? (price item-price) (number item-number))

(define table (make-hash-table))
(define recent '())

(do ((number 0 (1+ number))) ((= number 2000000))
  (let ((item (make-item (* number 1.5) number)))
    (hashv-set! table number item)
    (set! recent (cons item recent))))
(simple-format #t "pid=~a\n" (getpid))
(force-output)
(let wait () (sleep 1000) (wait))
