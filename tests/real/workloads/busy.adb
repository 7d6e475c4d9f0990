--  Tasks, whose stack overflows become exceptions on an alternate stack.
with Ada.Text_IO; use Ada.Text_IO;

procedure Busy is
   type Word is mod 2 ** 32;

   function Descend (Depth : Word) return Word is (Descend (Depth + 1) + 1);

   task type Worker;
   task body Worker is
      State : Word := 1 with Volatile;
   begin
      for Round in 1 .. 20 loop
         for I in 1 .. 3_000_000 loop
            State := State * 1664525 + 1013904223;
         end loop;
         begin
            State := Descend (0);
         exception
            when Storage_Error => delay 0.001;
         end;
      end loop;
      Put_Line (State'Image);
   end Worker;
begin
   declare
      Workers : array (1 .. 3) of Worker;
   begin
      null;
   end;
   Put_Line ("done");
end Busy;
