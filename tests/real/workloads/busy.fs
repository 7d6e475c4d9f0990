\ Gforth keeps its stacks in registers of its choice, and turns faults into exceptions.
: mix ( n -- n ) 100000 0 do 1664525 * 1013904223 + loop ;
: fault 0 @ drop ;
: work 1 500 0 do mix ['] fault catch + loop ;
work . cr .( done) cr bye
