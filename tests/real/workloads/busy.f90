! OpenMP's pool of threads.
program busy
  integer(8) :: i, round, total = 0
  do round = 1, 50
    !$omp parallel do reduction(+:total) num_threads(3) schedule(dynamic, 100000)
    do i = 1, 3000000
      total = total + mod(i * i, round + 10007)
    end do
  end do
  print '(i0, /, a)', total, 'done'
end program
