; One thread prepares a launch inside a graph: its count of samples, its step and its cursor.
; `executable.py` fills in the places of the words of `block.py`.

; `limit` is null, or a cell whose greatest value is `mask`. `launches` is an int64.
define ptx_kernel void @begin(ptr addrspace(1) %block, ptr addrspace(1) %launches, ptr addrspace(1) %limit, i64 %mask) {
entry:
  %control.place = getelementptr i64, ptr addrspace(1) %block, i64 $CONTROL
  %control = load ptr addrspace(1), ptr addrspace(1) %control.place
  %cancel.place = getelementptr i64, ptr addrspace(1) %control, i64 $CANCEL
  %cancel = load volatile i64, ptr addrspace(1) %cancel.place
  %fault.place = getelementptr i64, ptr addrspace(1) %control, i64 $FAULT
  %fault = load i64, ptr addrspace(1) %fault.place
  %goes.on = icmp eq i64 %cancel, 0
  %is.sound = icmp eq i64 %fault, $NO_FAULT
  %runs = and i1 %goes.on, %is.sound
  br i1 %runs, label %count, label %leave
count:
  %step = load i64, ptr addrspace(1) %launches
  %step.after = add i64 %step, 1
  store i64 %step.after, ptr addrspace(1) %launches
  %step.place = getelementptr i64, ptr addrspace(1) %block, i64 $STEP
  store i64 %step, ptr addrspace(1) %step.place
  %cursor.place = getelementptr i64, ptr addrspace(1) %block, i64 $CURSOR
  store i64 0, ptr addrspace(1) %cursor.place
  switch i64 %mask, label %narrow [i64 0, label %leave  i64 9223372036854775807, label %wide]
narrow:
  %half = load i32, ptr addrspace(1) %limit
  %widened = zext i32 %half to i64
  %is.negative = icmp ugt i64 %widened, %mask
  %positive = select i1 %is.negative, i64 0, i64 %widened
  br label %leave
wide:
  %word = load i64, ptr addrspace(1) %limit
  br label %leave
leave:
  %asked = phi i64 [0, %entry], [9223372036854775807, %count], [%positive, %narrow], [%word, %wide]
  %count.place = getelementptr i64, ptr addrspace(1) %block, i64 $COUNT
  store i64 %asked, ptr addrspace(1) %count.place
  ret void
}
