(* Domains and effects. OCaml 5 runs on small stacks in the heap. *)
open Effect.Deep

type _ Effect.t += Give : int -> unit Effect.t

let work seed =
  let sum = ref 0 in
  let give () = for i = 1 to 2_000_000 do Effect.perform (Give (i * seed mod 10007)) done in
  try_with give ()
    { effc = (fun (type a) (request : a Effect.t) ->
        match request with
        | Give n -> Some (fun (k : (a, _) continuation) -> sum := !sum + n; continue k ())
        | _ -> None) };
  !sum + List.length (List.sort_uniq compare (List.init 200_000 (fun i -> i * seed mod 10007)))

let rec descend depth = 1 + descend (depth + 1)

let () =
  Gc.set { (Gc.get ()) with stack_limit = 4_000_000 };
  List.map (fun seed -> Domain.spawn (fun () -> work seed)) [ 3; 5; 7 ]
  |> List.iter (fun domain -> Printf.printf "%d\n" (Domain.join domain));
  try print_int (descend 0) with Stack_overflow -> print_endline "done"
