# Tasks on stacks of their own, safepoints that fault, and stack overflows.
descend(depth) = depth < 0 ? length(readline()) : descend(depth + 1) + 1

function work(seed)
    total = sum(length(sort([string(i * seed % 10007) for i in 1:20000])[round]) for round in 1:10)
    GC.gc(false)
    try
        descend(total)
    catch error
        total + (error isa StackOverflowError)
    end
end

println(fetch.([Threads.@spawn work(seed) for seed in (3, 5, 7)]))
println("done")
