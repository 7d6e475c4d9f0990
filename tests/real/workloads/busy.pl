# Interpreter threads, an alarm, and a child.
use strict;
use threads;

sub work {
    my %seen;
    $seen{ $_ * 7919 % 10007 } .= "x" for 1 .. 1_000_000;
    return scalar keys %seen;
}

print $_->join, "\n" for map { threads->create(\&work) } 1 .. 3;
eval { local $SIG{ALRM} = sub { die "alarm\n" }; alarm 1; sleep 60 };
print $@, `echo child`, "done\n";
