;; SPDX-License-Identifier: GPL-2.0 OR MIT
;;
;; A service with three leaks. It serves a batch of requests at its start and after each SIGUSR1;
;; with an argument, without end.
(define-module (shop)
  #:use-module (srfi srfi-9))

(define-record-type <session> (make-session user) session? (user session-user))
(define-record-type <receipt> (make-receipt number text) receipt?
  (number receipt-number)
  (text receipt-text))
(define-record-type <listener> (make-listener topic next) listener?
  (topic listener-topic)
  (next listener-next))

(define sessions (make-hash-table))
(define receipts '())
(define listeners #f)

(define (serve number)
  (hashv-set! sessions number (make-session (make-string 400 #\u)))
  (set! receipts (cons (make-receipt number (make-string 300 #\r)) receipts))
  (set! listeners (make-listener (make-string 200 #\t) listeners)))

(define (serve-batch . signal)
  (let ((first (length receipts)))
    (do ((number 0 (1+ number))) ((= number 10000))
      (serve (+ first number))))
  (simple-format #t "pid=~a\n" (getpid))
  (force-output))

(sigaction SIGUSR1 serve-batch)
(serve-batch)
(let wait ()
  (if (null? (cdr (command-line)))
      (sleep 1000)
      (serve-batch))
  (wait))
