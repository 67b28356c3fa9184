; A sweep: threads claim chunks of samples, and take them through its jobs.
; `runtime.py` fills in the offsets of the fields of `job.py`, and the code for each platform.

; Work on a sweep until it has no chunk left, or for `%most` chunks. Returns whether none is left.
define i32 @work(ptr %sweep, i64 %ticket, i64 %most) #0 {
entry:
  %mode = call i64 @enter_ieee_mode()
  %job.field = getelementptr i8, ptr %sweep, i64 $sweep_jobs
  %job = load ptr, ptr %job.field
  %control.field = getelementptr i8, ptr %sweep, i64 $sweep_control
  %control = load ptr, ptr %control.field
  %samples.field = getelementptr i8, ptr %sweep, i64 $sweep_samples
  %samples = load i64, ptr %samples.field
  %chunk.field = getelementptr i8, ptr %sweep, i64 $sweep_chunk
  %chunk = load i64, ptr %chunk.field
  %tile.field = getelementptr i8, ptr %sweep, i64 $sweep_tile
  %tile = load i64, ptr %tile.field
  %skew.field = getelementptr i8, ptr %sweep, i64 $sweep_skew
  %skew = load i64, ptr %skew.field
  %stops.field = getelementptr i8, ptr %sweep, i64 $sweep_stops_at_fault
  %stops = load i64, ptr %stops.field
  %all.memory.field = getelementptr i8, ptr %sweep, i64 $sweep_memory
  %all.memory = load ptr, ptr %all.memory.field
  %memory.size.field = getelementptr i8, ptr %sweep, i64 $sweep_memory_size
  %memory.size = load i64, ptr %memory.size.field
  %state.offset.field = getelementptr i8, ptr %job, i64 $job_state
  %state.offset = load i64, ptr %state.offset.field
  %memory.offset = mul i64 %ticket, %memory.size
  %memory = getelementptr i8, ptr %all.memory, i64 %memory.offset
  ; Only a refilling job keeps state between tiles, and it has its sweep to itself.
  %state = getelementptr i8, ptr %memory, i64 %state.offset
  store <8 x i64> zeroinitializer, ptr %state, align 8
  br label %next
next:
  %left = phi i64 [%most, %entry], [%left.after, %claimed]
  %in.lanes = phi i64 [0, %entry], [%in.lanes.after, %claimed]
  %may.claim = icmp sgt i64 %left, 0
  br i1 %may.claim, label %claim, label %drain
claim:
  %cursor = getelementptr i8, ptr %sweep, i64 $sweep_cursor
  %claimed.from = atomicrmw add ptr %cursor, i64 %chunk monotonic
  %chunk.start = sub i64 %claimed.from, %skew
  %first = call i64 @llvm.smax(i64 %chunk.start, i64 0)
  %chunk.end = add i64 %chunk.start, %chunk
  %end = call i64 @llvm.smin(i64 %chunk.end, i64 %samples)
  %fault.place = getelementptr i8, ptr %control, i64 $control_fault
  %fault = load atomic i64, ptr %fault.place monotonic, align 8
  %faulty = lshr i64 %fault, $fault_bits
  %would.stop = icmp ne i64 %stops, 0
  %horizon = select i1 %would.stop, i64 %faulty, i64 %samples
  %bound = call i64 @llvm.smin(i64 %horizon, i64 %samples)
  %wanted = icmp slt i64 %first, %bound
  br i1 %wanted, label %tiles, label %drain
tiles:
  %at = phi i64 [%first, %claim], [%at.after, %run]
  %done = phi i64 [0, %claim], [%done.after, %run]
  %cancel.place = getelementptr i8, ptr %control, i64 $control_cancel
  %cancel = load atomic i64, ptr %cancel.place monotonic, align 8
  %goes.on = icmp eq i64 %cancel, 0
  br i1 %goes.on, label %run, label %leave
run:
  %tile.end = add i64 %at, %tile
  %at.after = call i64 @llvm.smin(i64 %tile.end, i64 %end)
  %stored = call i64 @run_jobs(ptr %sweep, ptr %memory, i64 %at, i64 %at.after)
  %done.after = add i64 %done, %stored
  %more = icmp slt i64 %at.after, %end
  br i1 %more, label %tiles, label %claimed
claimed:
  call void @count_done(ptr %control, i64 %done.after)
  %taken = sub i64 %end, %first
  %unfinished = sub i64 %taken, %done.after
  %in.lanes.after = add i64 %in.lanes, %unfinished
  %left.after = sub i64 %left, 1
  br label %next
drain:
  %remaining = phi i64 [%in.lanes, %next], [%in.lanes, %claim], [%remaining.after, %drain.one]
  %cancel.place.2 = getelementptr i8, ptr %control, i64 $control_cancel
  %cancel.2 = load atomic i64, ptr %cancel.place.2 monotonic, align 8
  %goes.on.2 = icmp eq i64 %cancel.2, 0
  %some = icmp sgt i64 %remaining, 0
  %drains = and i1 %some, %goes.on.2
  br i1 %drains, label %drain.one, label %leave
drain.one:
  %drained = call i64 @run_tile(ptr %job, ptr %memory, i64 0, i64 0, i1 true, i1 false)
  call void @count_done(ptr %control, i64 %drained)
  %remaining.after = sub i64 %remaining, %drained
  br label %drain
leave:
  %tick.place = getelementptr i64, ptr %state, i64 1
  %ticks = load i64, ptr %tick.place
  %all.ticks = getelementptr i8, ptr %sweep, i64 $sweep_ticks
  %ticks.before = atomicrmw add ptr %all.ticks, i64 %ticks monotonic
  call void @restore_mode(i64 %mode)
  %exhausted = zext i1 %may.claim to i32
  ret i32 %exhausted
}

; Take some samples through each job in turn. Returns how many the last job stored.
define internal i64 @run_jobs(ptr %sweep, ptr %memory, i64 %first, i64 %end) #0 {
entry:
  %jobs.field = getelementptr i8, ptr %sweep, i64 $sweep_jobs
  %jobs = load ptr, ptr %jobs.field
  %job.count.field = getelementptr i8, ptr %sweep, i64 $sweep_count
  %job.count = load i64, ptr %job.count.field
  br label %begin
begin:
  %j = phi i64 [0, %entry], [%j.after, %finish]
  %job = getelementptr [$job_size x i8], ptr %jobs, i64 %j
  %lanes.field = getelementptr i8, ptr %job, i64 $job_lanes
  %lanes = load i64, ptr %lanes.field
  %tile.field = getelementptr i8, ptr %job, i64 $job_tile
  %tile = load i64, ptr %tile.field
  %direct.field = getelementptr i8, ptr %job, i64 $job_is_direct
  %direct = load i64, ptr %direct.field
  %is.direct = icmp ne i64 %direct, 0
  %brief.field = getelementptr i8, ptr %job, i64 $job_brief_entry
  %brief = load ptr, ptr %brief.field
  %has.brief = icmp ne ptr %brief, null
  br label %run
run:
  %at = phi i64 [%first, %begin], [%at.after, %ran]
  %done = phi i64 [0, %begin], [%done.after, %ran]
  ; Whole vectors go apart from a tail, which alone must be copied.
  %rest = sub i64 %end, %at
  %most = call i64 @llvm.smin(i64 %rest, i64 %tile)
  %tail = urem i64 %most, %lanes
  %whole = sub i64 %most, %tail
  %is.tail = icmp eq i64 %whole, 0
  %count = select i1 %is.tail, i64 %tail, i64 %whole
  %needs.no.buffer = select i1 %is.tail, i1 false, i1 %is.direct
  br i1 %needs.no.buffer, label %in.place, label %choose
in.place:
  %stored.in.place = call i64 @run_in_place(ptr %job, ptr %memory, i64 %at, i64 %count)
  br label %ran
choose:
  br i1 %has.brief, label %try.brief, label %staged
try.brief:  ; it stores the first so many, and leaves the others to be refilled
  %stored.brief = call i64 @run_tile(ptr %job, ptr %memory, i64 %at, i64 %count, i1 %is.tail, i1 true)
  %is.enough = icmp eq i64 %stored.brief, %count
  br i1 %is.enough, label %ran, label %staged
staged:
  %early = phi i64 [0, %choose], [%stored.brief, %try.brief]
  %late.first = add i64 %at, %early
  %late.count = sub i64 %count, %early
  %stored.late = call i64 @run_tile(ptr %job, ptr %memory, i64 %late.first, i64 %late.count, i1 %is.tail, i1 false)
  %stored.staged = add i64 %early, %stored.late
  br label %ran
ran:
  %stored = phi i64 [%stored.in.place, %in.place], [%count, %try.brief], [%stored.staged, %staged]
  %done.after = add i64 %done, %stored
  %at.after = add i64 %at, %count
  %more = icmp slt i64 %at.after, %end
  br i1 %more, label %run, label %finish
finish:
  ; A job that was cancelled leaves samples that the next must not read.
  %j.after = add i64 %j, 1
  %has.next = icmp slt i64 %j.after, %job.count
  %reached = add i64 %first, %done.after
  %is.whole = icmp eq i64 %reached, %end
  %goes.on = and i1 %has.next, %is.whole
  br i1 %goes.on, label %begin, label %leave
leave:
  ret i64 %done.after
}

define internal void @count_done(ptr %control, i64 %samples) #0 {
  %progress = getelementptr i8, ptr %control, i64 $control_progress
  %before = atomicrmw add ptr %progress, i64 %samples monotonic
  ret void
}

; Round to nearest, keep subnormals and mask every exception, whatever the caller had chosen.
$floating_point_mode
