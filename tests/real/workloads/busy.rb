# Threads, fibers, a signal, a child, and overflows of the machine's stack.
def work
  numbers = Enumerator.new { |out| 100_000.times { |i| out << (i * 7919 % 10_007).to_s } }
  Array.new(100_000) { numbers.next }.sort.uniq.size
end

nested = (1..200_000).reduce([]) { |inner, _| [inner] }
p Array.new(3) { Thread.new { work } }.map(&:value)
3.times do
  nested.hash
rescue SystemStackError
  puts "overflowed"
end
taken = Queue.new
trap("USR1") { taken << :signal }
Process.wait(fork { Process.kill("USR1", Process.ppid) })
p taken.pop
puts "done"
