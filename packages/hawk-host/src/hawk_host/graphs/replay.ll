; A replay: runs instructions until the end, foreign work, a fault, or the end of its budget.
; All its state is in `%replay`, so the calling thread can begin and a worker can go on.

; `%times` above zero starts a run afresh. Returns the status, and leaves it in `%replay` too.
define i32 @play(ptr %replay, i64 %times, i64 %budget) #0 {
entry:
  %instructions = load ptr, ptr %replay->instructions
  %control = load ptr, ptr %replay->control
  %old.next = load i64, ptr %replay->next
  %old.times = load i64, ptr %replay->times
  %is.fresh = icmp sgt i64 %times, 0
  %first = select i1 %is.fresh, i64 0, i64 %old.next
  %times.left = select i1 %is.fresh, i64 %times, i64 %old.times
  store i64 %times.left, ptr %replay->times
  %is.metered = icmp ne i64 %budget, 9223372036854775807
  br label %fetch
fetch:
  %at = phi i64 [%first, %entry], [%to, %advance]
  %left = phi i64 [%budget, %entry], [%left.after, %advance]
  %instruction = getelementptr [$instruction_size x i8], ptr %instructions, i64 %at
  %opcode = load i64, ptr %instruction->opcode
  %address = load ptr, ptr %instruction->address
  %number = load i64, ptr %instruction->number
  %target = load i64, ptr %instruction->target
  %following = add i64 %at, 1
  %cancel = load atomic i64, ptr %control->cancel monotonic, align 8
  %goes.on = icmp eq i64 %cancel, 0
  br i1 %goes.on, label %meter, label %leave
meter:
  %is.sweep = icmp eq i64 %opcode, $SWEEP
  %cost.field = getelementptr i8, ptr %address, i64 $sweep_cost
  br i1 %is.sweep, label %price, label %charge
price:
  %sweep.cost = load i64, ptr %cost.field
  br label %charge
charge:
  %cost = phi i64 [%sweep.cost, %price], [50, %meter]
  %charged = select i1 %is.metered, i64 %cost, i64 0
  %left.after = sub i64 %left, %charged
  %affordable = icmp sge i64 %left.after, 0
  br i1 %affordable, label %decode, label %leave
decode:
  switch i64 %opcode, label %end [
    i64 $SWEEP, label %sweep
    i64 $FOREIGN, label %leave
    i64 $JUMP, label %advance
    i64 $TEST, label %test
    i64 $ENTER, label %enter
    i64 $PASS, label %pass
  ]
sweep:  ; `address` is the sweep
  call void @run_sweep(ptr %replay, ptr %address)
  %fault = load atomic i64, ptr %control->fault monotonic, align 8
  %is.sound = icmp eq i64 %fault, $no_fault
  br i1 %is.sound, label %advance, label %leave
test:  ; jump if all the `number` bytes at `address` are zero
  %i = phi i64 [0, %decode], [%i.after, %test.more]
  %byte.place = getelementptr i8, ptr %address, i64 %i
  %byte = load volatile i8, ptr %byte.place
  %is.set = icmp ne i8 %byte, 0
  br i1 %is.set, label %advance, label %test.more
test.more:
  %i.after = add i64 %i, 1
  %has.more = icmp slt i64 %i.after, %number
  br i1 %has.more, label %test, label %advance
enter:  ; `address` is a loop's tally
  store <2 x i64> zeroinitializer, ptr %address, align 8
  br label %advance
pass:  ; count a pass in that tally, or jump if it has reached `number`
  %passes = load i64, ptr %address
  %is.capped = icmp sge i64 %passes, %number
  %capped = zext i1 %is.capped to i64
  %capped.place = getelementptr i64, ptr %address, i64 1
  store i64 %capped, ptr %capped.place
  %one.more = add i64 %passes, 1
  %counted = select i1 %is.capped, i64 %passes, i64 %one.more
  store i64 %counted, ptr %address
  %after.pass = select i1 %is.capped, i64 %target, i64 %following
  br label %advance
end:
  %remaining = load i64, ptr %replay->times
  %fewer = sub i64 %remaining, 1
  store i64 %fewer, ptr %replay->times
  %again = icmp sgt i64 %fewer, 0
  br i1 %again, label %advance, label %leave
advance:
  %to = phi i64 [%target, %decode], [%following, %sweep], [%following, %test], [%target, %test.more], [%following, %enter], [%after.pass, %pass], [0, %end]
  br label %fetch
leave:
  %status = phi i64 [$OVER, %fetch], [$SPENT, %charge], [$WANTS_PYTHON, %decode], [$OVER, %sweep], [$OVER, %end]
  store i64 %at, ptr %replay->next
  store i64 %status, ptr %replay->status
  %narrow = trunc i64 %status to i32
  ret i32 %narrow
}

; Give each dispatch its step, and share the sweep with as many workers as it is worth.
define internal void @run_sweep(ptr %replay, ptr %sweep) #0 {
entry:
  %dispatches = load ptr, ptr %sweep->counted
  %count = load i64, ptr %sweep->counted_size
  %threads = load i64, ptr %sweep->threads
  %workers = load ptr, ptr %replay->workers
  %worker.count = load i64, ptr %replay->worker_count
  %work = load ptr, ptr %replay->work
  %assign = load ptr, ptr %replay->assign
  %await = load ptr, ptr %replay->await_
  %useful = call i64 @apply_limit(ptr %sweep, i64 %threads)
  %wanted = sub i64 %useful, 1
  %helpers = call i64 @llvm.smin(i64 %wanted, i64 %worker.count)
  store i64 0, ptr %sweep->cursor
  br label %number
number:
  %j = phi i64 [0, %entry], [%j.after, %number]
  %dispatch = getelementptr [$dispatch_size x i8], ptr %dispatches, i64 %j
  %launches = load ptr, ptr %dispatch->launches
  %step = load i64, ptr %launches
  store i64 %step, ptr %dispatch->step
  %step.after = add i64 %step, 1
  store i64 %step.after, ptr %launches
  %j.after = add i64 %j, 1
  %has.next = icmp slt i64 %j.after, %count
  br i1 %has.next, label %number, label %fork
fork:
  %woken = phi i64 [0, %number], [%rank, %wake]
  %wakes = icmp slt i64 %woken, %helpers
  br i1 %wakes, label %wake, label %own
wake:
  %mailbox.place = getelementptr ptr, ptr %workers, i64 %woken
  %mailbox = load ptr, ptr %mailbox.place
  %rank = add i64 %woken, 1
  call void %assign(ptr %mailbox, ptr %work, ptr %sweep, i64 %rank)
  br label %fork
own:
  %exhausted = call i32 %work(ptr %sweep, i64 0, i64 9223372036854775807)
  br label %join
join:
  %joined = phi i64 [0, %own], [%joined.after, %wait]
  %waits = icmp slt i64 %joined, %helpers
  br i1 %waits, label %wait, label %leave
wait:
  %busy.place = getelementptr ptr, ptr %workers, i64 %joined
  %busy = load ptr, ptr %busy.place
  %idle = call i32 %await(ptr %busy, i64 -1)
  %joined.after = add i64 %joined, 1
  br label %join
leave:
  ret void
}

; If the sweep has a limit, fit its samples and its chunks to that. Returns the threads to use.
define internal i64 @apply_limit(ptr %sweep, i64 %threads) #0 {
entry:
  %cell = load ptr, ptr %sweep->limit
  %mask = load i64, ptr %sweep->limit_mask
  switch i64 %mask, label %narrow [i64 0, label %whole  i64 9223372036854775807, label %wide]
whole:
  ret i64 %threads
narrow:
  %half = load i32, ptr %cell, align 1
  %widened = zext i32 %half to i64
  br label %fit
wide:
  %word = load i64, ptr %cell, align 1
  br label %fit
fit:
  %bits = phi i64 [%widened, %narrow], [%word, %wide]
  %is.negative = icmp ugt i64 %bits, %mask
  %asked = select i1 %is.negative, i64 0, i64 %bits
  %capacity = load i64, ptr %sweep->capacity
  %samples = call i64 @llvm.smin(i64 %asked, i64 %capacity)
  store i64 %samples, ptr %sweep->samples
  %least = load i64, ptr %sweep->least
  %worth = udiv i64 %samples, %least
  %useful = call i64 @llvm.smin(i64 %worth, i64 %threads)
  %longest = load i64, ptr %sweep->longest_chunk
  %lanes = load i64, ptr %sweep->lanes
  %chunks = mul i64 %threads, $chunks_per_thread
  %each = udiv i64 %samples, %chunks
  %vectors = udiv i64 %each, %lanes
  %some = call i64 @llvm.smax(i64 %vectors, i64 1)
  %even = mul i64 %some, %lanes
  %is.shared = icmp sgt i64 %useful, 1
  %wished = select i1 %is.shared, i64 %even, i64 %longest
  %chunk = call i64 @llvm.smin(i64 %wished, i64 %longest)
  store i64 %chunk, ptr %sweep->chunk
  ret i64 %useful
}

define void @play_once(ptr %replay) #0 {
  %status = tail call i32 @play(ptr %replay, i64 1, i64 9223372036854775807)
  ret void
}
