; One thread decides whether a conditional node runs its body, or runs it again.
; It has a module to itself, since older drivers lack the function that it calls.

declare void @cudaGraphSetConditional(i64, i32)

; The guard has `size` bytes. For a loop, `tally` holds the passes begun and whether `limit` ended
; it, and `is.first` is not zero before the first pass. For a branch it is null.
define ptx_kernel void @decide(i64 %handle, ptr addrspace(1) %control, ptr addrspace(1) %guard, i64 %size, ptr addrspace(1) %tally, i64 %limit, i64 %is.first) {
entry:
  %cancel = load volatile i64, ptr addrspace(1) %control->CANCEL
  %fault = load i64, ptr addrspace(1) %control->FAULT
  %goes.on = icmp eq i64 %cancel, 0
  %is.sound = icmp eq i64 %fault, $NO_FAULT
  %runs = and i1 %goes.on, %is.sound
  br i1 %runs, label %test, label %leave
test:
  %i = phi i64 [0, %entry], [%i.after, %test]
  %seen = phi i8 [0, %entry], [%bits, %test]
  %byte.place = getelementptr i8, ptr addrspace(1) %guard, i64 %i
  %byte = load i8, ptr addrspace(1) %byte.place
  %bits = or i8 %seen, %byte
  %i.after = add i64 %i, 1
  %has.more = icmp slt i64 %i.after, %size
  br i1 %has.more, label %test, label %tested
tested:
  %holds = icmp ne i8 %bits, 0
  %is.branch = icmp eq ptr addrspace(1) %tally, null
  br i1 %is.branch, label %leave, label %pass
pass:
  %so.far = load i64, ptr addrspace(1) %tally
  %is.later = icmp eq i64 %is.first, 0
  %passes = select i1 %is.later, i64 %so.far, i64 0
  %has.room = icmp slt i64 %passes, %limit
  %again = and i1 %holds, %has.room
  %one = zext i1 %again to i64
  %counted = add i64 %passes, %one
  store i64 %counted, ptr addrspace(1) %tally
  %is.capped = xor i1 %holds, %again
  %capped = zext i1 %is.capped to i64
  %capped.place = getelementptr i64, ptr addrspace(1) %tally, i64 1
  store i64 %capped, ptr addrspace(1) %capped.place
  br label %leave
leave:
  %decision = phi i1 [false, %entry], [%holds, %tested], [%again, %pass]
  %value = zext i1 %decision to i32
  call void @cudaGraphSetConditional(i64 %handle, i32 %value)
  ret void
}
