;; A thread, a child, and Emacs's own profiler, which has a CPU timer. -*- lexical-binding: t -*-
(defun work ()
  (dotimes (_ 10)
    (sort (mapcar (lambda (i) (% (* i 7919) 10007)) (number-sequence 1 20000)) #'<)))

(profiler-cpu-start 1000000)
(thread-join (make-thread #'work))
(work)
(profiler-cpu-stop)
(princ (shell-command-to-string "echo done"))
