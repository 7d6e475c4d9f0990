;; For Guile, Chez Scheme, Gambit, Racket and CHICKEN, which uses the machine's stack as its nursery.
(define (numbers count)
  (if (= count 0) '() (cons (modulo (* count 7919) 10007) (numbers (- count 1)))))

(define (work rounds sum)
  (if (= rounds 0)
      sum
      (work (- rounds 1)
            (call-with-current-continuation
             (lambda (return) (return (+ sum (length (map number->string (numbers 50000))))))))))

(display (work 20 0))
(display "\ndone\n")
