; One thread prepares a launch inside a graph: its count of samples, its step and its cursor.
; `%block->WORD` is the address of a word of `codegen/block.py`. `builder.py` fills those in.

; `limit` is null, or a cell whose greatest value is `mask`. `launches` is an int64.
define ptx_kernel void @begin(ptr addrspace(1) %block, ptr addrspace(1) %launches, ptr addrspace(1) %limit, i64 %mask) {
entry:
  %control = load ptr addrspace(1), ptr addrspace(1) %block->CONTROL
  %cancel = load volatile i64, ptr addrspace(1) %control->CANCEL
  %fault = load i64, ptr addrspace(1) %control->FAULT
  %goes.on = icmp eq i64 %cancel, 0
  %is.sound = icmp eq i64 %fault, $NO_FAULT
  %runs = and i1 %goes.on, %is.sound
  br i1 %runs, label %count, label %leave
count:
  %step = load i64, ptr addrspace(1) %launches
  %step.after = add i64 %step, 1
  store i64 %step.after, ptr addrspace(1) %launches
  store i64 %step, ptr addrspace(1) %block->STEP
  store i64 0, ptr addrspace(1) %block->CURSOR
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
  store i64 %asked, ptr addrspace(1) %block->COUNT
  ret void
}
