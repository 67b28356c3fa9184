; A replay: runs instructions until the end, foreign work, a fault, or the end of its budget.
; All its state is in the player, so the calling thread can begin and a worker can go on.

; `%times` above zero starts a run afresh. Returns the status, and leaves it in the player too.
define i32 @play(ptr %player, i64 %times, i64 %budget) #0 {
entry:
  %instructions.field = getelementptr i8, ptr %player, i64 $player_instructions
  %instructions = load ptr, ptr %instructions.field
  %control.field = getelementptr i8, ptr %player, i64 $player_control
  %control = load ptr, ptr %control.field
  %old.next.field = getelementptr i8, ptr %player, i64 $player_next
  %old.next = load i64, ptr %old.next.field
  %old.times.field = getelementptr i8, ptr %player, i64 $player_times
  %old.times = load i64, ptr %old.times.field
  %is.fresh = icmp sgt i64 %times, 0
  %first = select i1 %is.fresh, i64 0, i64 %old.next
  %times.left = select i1 %is.fresh, i64 %times, i64 %old.times
  store i64 %times.left, ptr %old.times.field
  %is.metered = icmp ne i64 %budget, 9223372036854775807
  %cancel.place = getelementptr i8, ptr %control, i64 $control_cancel
  %fault.place = getelementptr i8, ptr %control, i64 $control_fault
  br label %fetch
fetch:
  %at = phi i64 [%first, %entry], [%to, %advance]
  %left = phi i64 [%budget, %entry], [%left.after, %advance]
  %instruction = getelementptr [$instruction_size x i8], ptr %instructions, i64 %at
  %code.field = getelementptr i8, ptr %instruction, i64 $instruction_code
  %code = load i64, ptr %code.field
  %address.field = getelementptr i8, ptr %instruction, i64 $instruction_address
  %address = load ptr, ptr %address.field
  %number.field = getelementptr i8, ptr %instruction, i64 $instruction_number
  %number = load i64, ptr %number.field
  %target.field = getelementptr i8, ptr %instruction, i64 $instruction_target
  %target = load i64, ptr %target.field
  %following = add i64 %at, 1
  %cancel = load atomic i64, ptr %cancel.place monotonic, align 8
  %goes.on = icmp eq i64 %cancel, 0
  br i1 %goes.on, label %meter, label %leave
meter:
  %is.sweep = icmp eq i64 %code, $SWEEP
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
  switch i64 %code, label %end [
    i64 $SWEEP, label %sweep
    i64 $FOREIGN, label %leave
    i64 $JUMP, label %advance
    i64 $TEST, label %test
    i64 $ENTER, label %enter
    i64 $PASS, label %pass
  ]
sweep:  ; `address` is the sweep
  call void @run_sweep(ptr %player, ptr %address)
  %fault = load atomic i64, ptr %fault.place monotonic, align 8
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
  %remaining = load i64, ptr %old.times.field
  %fewer = sub i64 %remaining, 1
  store i64 %fewer, ptr %old.times.field
  %again = icmp sgt i64 %fewer, 0
  br i1 %again, label %advance, label %leave
advance:
  %to = phi i64 [%target, %decode], [%following, %sweep], [%following, %test], [%target, %test.more], [%following, %enter], [%after.pass, %pass], [0, %end]
  br label %fetch
leave:
  %status = phi i64 [$OVER, %fetch], [$SPENT, %charge], [$WANTS_PYTHON, %decode], [$OVER, %sweep], [$OVER, %end]
  store i64 %at, ptr %old.next.field
  %status.place = getelementptr i8, ptr %player, i64 $player_status
  store i64 %status, ptr %status.place
  %narrow = trunc i64 %status to i32
  ret i32 %narrow
}

; Give each job its step, and share the sweep with as many of the crew as it is worth.
define internal void @run_sweep(ptr %player, ptr %sweep) #0 {
entry:
  %jobs.field = getelementptr i8, ptr %sweep, i64 $sweep_counted
  %jobs = load ptr, ptr %jobs.field
  %count.field = getelementptr i8, ptr %sweep, i64 $sweep_counted_size
  %count = load i64, ptr %count.field
  %threads.field = getelementptr i8, ptr %sweep, i64 $sweep_threads
  %threads = load i64, ptr %threads.field
  %crew.field = getelementptr i8, ptr %player, i64 $player_crew
  %crew = load ptr, ptr %crew.field
  %crew.size.field = getelementptr i8, ptr %player, i64 $player_crew_size
  %crew.size = load i64, ptr %crew.size.field
  %work.field = getelementptr i8, ptr %player, i64 $player_work
  %work = load ptr, ptr %work.field
  %assign.field = getelementptr i8, ptr %player, i64 $player_assign
  %assign = load ptr, ptr %assign.field
  %await.field = getelementptr i8, ptr %player, i64 $player_await_
  %await = load ptr, ptr %await.field
  %useful = call i64 @apply_limit(ptr %sweep, i64 %threads)
  %wanted = sub i64 %useful, 1
  %helpers = call i64 @llvm.smin(i64 %wanted, i64 %crew.size)
  %cursor = getelementptr i8, ptr %sweep, i64 $sweep_cursor
  store i64 0, ptr %cursor
  br label %number
number:
  %j = phi i64 [0, %entry], [%j.after, %number]
  %job = getelementptr [$job_size x i8], ptr %jobs, i64 %j
  %launches.field = getelementptr i8, ptr %job, i64 $job_launches
  %launches = load ptr, ptr %launches.field
  %step = load i64, ptr %launches
  %step.place = getelementptr i8, ptr %job, i64 $job_step
  store i64 %step, ptr %step.place
  %step.after = add i64 %step, 1
  store i64 %step.after, ptr %launches
  %j.after = add i64 %j, 1
  %has.next = icmp slt i64 %j.after, %count
  br i1 %has.next, label %number, label %fork
fork:
  %woken = phi i64 [0, %number], [%ticket, %wake]
  %wakes = icmp slt i64 %woken, %helpers
  br i1 %wakes, label %wake, label %own
wake:
  %seat.place = getelementptr ptr, ptr %crew, i64 %woken
  %seat = load ptr, ptr %seat.place
  %ticket = add i64 %woken, 1
  call void %assign(ptr %seat, ptr %work, ptr %sweep, i64 %ticket)
  br label %fork
own:
  %exhausted = call i32 %work(ptr %sweep, i64 0, i64 9223372036854775807)
  br label %join
join:
  %joined = phi i64 [0, %own], [%joined.after, %wait]
  %waits = icmp slt i64 %joined, %helpers
  br i1 %waits, label %wait, label %leave
wait:
  %busy.place = getelementptr ptr, ptr %crew, i64 %joined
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
  %cell.field = getelementptr i8, ptr %sweep, i64 $sweep_limit
  %cell = load ptr, ptr %cell.field
  %mask.field = getelementptr i8, ptr %sweep, i64 $sweep_limit_mask
  %mask = load i64, ptr %mask.field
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
  %capacity.field = getelementptr i8, ptr %sweep, i64 $sweep_capacity
  %capacity = load i64, ptr %capacity.field
  %samples = call i64 @llvm.smin(i64 %asked, i64 %capacity)
  %samples.field = getelementptr i8, ptr %sweep, i64 $sweep_samples
  store i64 %samples, ptr %samples.field
  %least.field = getelementptr i8, ptr %sweep, i64 $sweep_least
  %least = load i64, ptr %least.field
  %worth = udiv i64 %samples, %least
  %useful = call i64 @llvm.smin(i64 %worth, i64 %threads)
  %longest.field = getelementptr i8, ptr %sweep, i64 $sweep_longest_chunk
  %longest = load i64, ptr %longest.field
  %lanes.field = getelementptr i8, ptr %sweep, i64 $sweep_lanes
  %lanes = load i64, ptr %lanes.field
  %chunks = mul i64 %threads, $chunks_per_thread
  %each = udiv i64 %samples, %chunks
  %vectors = udiv i64 %each, %lanes
  %some = call i64 @llvm.smax(i64 %vectors, i64 1)
  %even = mul i64 %some, %lanes
  %is.shared = icmp sgt i64 %useful, 1
  %wished = select i1 %is.shared, i64 %even, i64 %longest
  %chunk = call i64 @llvm.smin(i64 %wished, i64 %longest)
  %chunk.field = getelementptr i8, ptr %sweep, i64 $sweep_chunk
  store i64 %chunk, ptr %chunk.field
  ret i64 %useful
}

define void @play_once(ptr %player) #0 {
  %status = tail call i32 @play(ptr %player, i64 1, i64 9223372036854775807)
  ret void
}
