% Threads, the collector of atoms, and a stack overflow.
work(Seed, Count) :-
    findall(Atom, (between(1, 150000, I), Key is I * Seed mod 10007, atom_concat(k, Key, Atom)), All),
    sort(All, Distinct),
    length(Distinct, Count).

descend(Depth) :- Next is Depth + 1, descend(Next), true(Depth).
true(_).

main :-
    concurrent(3, [work(3, A), work(5, B), work(7, C)], []),
    writeln([A, B, C]),
    catch(descend(0), error(resource_error(_), _), writeln(done)).
