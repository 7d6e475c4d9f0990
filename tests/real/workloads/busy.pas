{ Free Pascal sets its handlers with system calls of its own, and turns faults into exceptions. }
{$mode objfpc}{$Q-}{$R-}
uses cthreads, SysUtils;

function Work(Nowhere: Pointer): PtrInt;
var Round, I: Integer; State: Cardinal = 1;
begin
  Result := 0;
  for Round := 1 to 500 do
    try
      for I := 1 to 100000 do State := State * 1664525 + 1013904223;
      PCardinal(Nowhere)^ := State;
    except
      on EAccessViolation do Inc(Result);
    end;
end;

var Thread: TThreadID;
begin
  Thread := BeginThread(@Work);
  WriteLn(Work(nil), ' ', WaitForThreadTerminate(Thread, 0));
  WriteLn('done');
end.
