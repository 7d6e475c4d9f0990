;; For SBCL, ECL and CLISP, whose collectors and stack guards live on signals.
(defun work (seed)
  (loop repeat #+sbcl 40 #-sbcl 3
        sum (nth 999 (sort (loop for i below 20000 collect (mod (* i seed) 10007)) #'<))))

(defun descend (depth) (1+ (descend (1+ depth))))

(defun in-threads (function seeds)
  (flet ((task (seed) (lambda () (funcall function seed))))
    #+sbcl (mapcar #'sb-thread:join-thread (mapcar #'sb-thread:make-thread (mapcar #'task seeds)))
    #+ecl (mapcar #'mp:process-join
                  (mapcar (lambda (seed) (mp:process-run-function "work" (task seed))) seeds))
    #+clisp (mapcar #'funcall (mapcar #'task seeds))))

(format t "~a~%" (in-threads #'work '(3 5 7)))
#+sbcl (loop repeat 10 do (handler-case (descend 0) (storage-condition () (write-line "overflowed"))))
(write-line "done")
