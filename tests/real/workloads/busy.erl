%% The JIT runs Erlang on small stacks of its own, and a helper process starts the ports.
-module(busy).
-export([main/1]).
-mode(compile).

work(Seed) -> length(lists:usort([I * Seed rem 10007 || I <- lists:seq(1, 20000)])).

main(_) ->
    Parent = self(),
    Workers = [spawn(fun() -> Parent ! {self(), work(Seed)} end) || Seed <- lists:seq(1, 100)],
    Sum = lists:sum([receive {Worker, Count} -> Count end || Worker <- Workers]),
    io:format("~p~n~sdone~n", [Sum, os:cmd("echo child")]).
