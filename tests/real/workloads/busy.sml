(* Poly/ML has a parallel collector, and keeps ML's stacks in the heap. *)
fun work 0 sum = sum
  | work rounds sum = work (rounds - 1) (sum + length (List.tabulate (100000, Int.toString)));
val () = print (Int.toString (work 20 0) ^ "\n");
val () = PolyML.fullGC ();
val () = print "done\n";
