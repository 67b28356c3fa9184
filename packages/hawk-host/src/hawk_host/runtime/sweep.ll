; A sweep: threads claim chunks of samples, and take them through its dispatches.
; `%record->field` is the address of a field of `codegen/abi.py`. `native.py` fills those in.

; Work on a sweep until it has no chunk left, or for `%most` chunks. Returns whether none is left.
define i32 @work(ptr %sweep, i64 %rank, i64 %most) #0 {
entry:
  %mode = call i64 @enter_ieee_mode()
  %dispatch = load ptr, ptr %sweep->dispatches
  %control = load ptr, ptr %sweep->control
  %samples = load i64, ptr %sweep->samples
  %chunk = load i64, ptr %sweep->chunk
  %tile = load i64, ptr %sweep->tile
  %skew = load i64, ptr %sweep->skew
  %stops = load i64, ptr %sweep->stops_at_fault
  %all.memory = load ptr, ptr %sweep->memory
  %memory.size = load i64, ptr %sweep->memory_size
  %state.offset = load i64, ptr %dispatch->state
  %memory.offset = mul i64 %rank, %memory.size
  %memory = getelementptr i8, ptr %all.memory, i64 %memory.offset
  ; Only a refilling dispatch keeps state between tiles, and it has its sweep to itself.
  %state = getelementptr i8, ptr %memory, i64 %state.offset
  store <8 x i64> zeroinitializer, ptr %state, align 8
  br label %next
next:
  %left = phi i64 [%most, %entry], [%left.after, %claimed]
  %in.lanes = phi i64 [0, %entry], [%in.lanes.after, %claimed]
  %may.claim = icmp sgt i64 %left, 0
  br i1 %may.claim, label %claim, label %drain
claim:
  %claimed.from = atomicrmw add ptr %sweep->cursor, i64 %chunk monotonic
  %chunk.start = sub i64 %claimed.from, %skew
  %first = call i64 @llvm.smax(i64 %chunk.start, i64 0)
  %chunk.end = add i64 %chunk.start, %chunk
  %end = call i64 @llvm.smin(i64 %chunk.end, i64 %samples)
  %fault = load atomic i64, ptr %control->fault monotonic, align 8
  %faulty = lshr i64 %fault, $fault_bits
  %would.stop = icmp ne i64 %stops, 0
  %horizon = select i1 %would.stop, i64 %faulty, i64 %samples
  %bound = call i64 @llvm.smin(i64 %horizon, i64 %samples)
  %wanted = icmp slt i64 %first, %bound
  br i1 %wanted, label %tiles, label %drain
tiles:
  %at = phi i64 [%first, %claim], [%at.after, %run]
  %done = phi i64 [0, %claim], [%done.after, %run]
  %cancel = load atomic i64, ptr %control->cancel monotonic, align 8
  %goes.on = icmp eq i64 %cancel, 0
  br i1 %goes.on, label %run, label %leave
run:
  %tile.end = add i64 %at, %tile
  %at.after = call i64 @llvm.smin(i64 %tile.end, i64 %end)
  %stored = call i64 @run_dispatches(ptr %sweep, ptr %memory, i64 %at, i64 %at.after)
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
  %cancel.2 = load atomic i64, ptr %control->cancel monotonic, align 8
  %goes.on.2 = icmp eq i64 %cancel.2, 0
  %some = icmp sgt i64 %remaining, 0
  %drains = and i1 %some, %goes.on.2
  br i1 %drains, label %drain.one, label %leave
drain.one:
  %drained = call i64 @run_tile(ptr %dispatch, ptr %memory, i64 0, i64 0, i1 true, i1 false)
  call void @count_done(ptr %control, i64 %drained)
  %remaining.after = sub i64 %remaining, %drained
  br label %drain
leave:
  %tick.place = getelementptr i64, ptr %state, i64 1
  %ticks = load i64, ptr %tick.place
  %ticks.before = atomicrmw add ptr %sweep->ticks, i64 %ticks monotonic
  call void @restore_mode(i64 %mode)
  %exhausted = zext i1 %may.claim to i32
  ret i32 %exhausted
}

; Take some samples through each dispatch in turn. Returns how many the last dispatch stored.
define internal i64 @run_dispatches(ptr %sweep, ptr %memory, i64 %first, i64 %end) #0 {
entry:
  %dispatches = load ptr, ptr %sweep->dispatches
  %dispatch.count = load i64, ptr %sweep->count
  br label %begin
begin:
  %j = phi i64 [0, %entry], [%j.after, %finish]
  %dispatch = getelementptr [$dispatch_size x i8], ptr %dispatches, i64 %j
  %lanes = load i64, ptr %dispatch->lanes
  %tile = load i64, ptr %dispatch->tile
  %direct = load i64, ptr %dispatch->is_direct
  %is.direct = icmp ne i64 %direct, 0
  %masked = load ptr, ptr %dispatch->masked_entry
  %has.masked = icmp ne ptr %masked, null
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
  %stored.in.place = call i64 @run_in_place(ptr %dispatch, ptr %memory, i64 %at, i64 %count)
  br label %ran
choose:
  br i1 %has.masked, label %try.masked, label %staged
try.masked:  ; it stores the first so many, and leaves the others to be refilled
  %stored.masked = call i64 @run_tile(ptr %dispatch, ptr %memory, i64 %at, i64 %count, i1 %is.tail, i1 true)
  %is.enough = icmp eq i64 %stored.masked, %count
  br i1 %is.enough, label %ran, label %staged
staged:
  %early = phi i64 [0, %choose], [%stored.masked, %try.masked]
  %late.first = add i64 %at, %early
  %late.count = sub i64 %count, %early
  %stored.late = call i64 @run_tile(ptr %dispatch, ptr %memory, i64 %late.first, i64 %late.count, i1 %is.tail, i1 false)
  %stored.staged = add i64 %early, %stored.late
  br label %ran
ran:
  %stored = phi i64 [%stored.in.place, %in.place], [%count, %try.masked], [%stored.staged, %staged]
  %done.after = add i64 %done, %stored
  %at.after = add i64 %at, %count
  %more = icmp slt i64 %at.after, %end
  br i1 %more, label %run, label %finish
finish:
  ; A dispatch that was cancelled leaves samples that the next must not read.
  %j.after = add i64 %j, 1
  %has.next = icmp slt i64 %j.after, %dispatch.count
  %reached = add i64 %first, %done.after
  %is.whole = icmp eq i64 %reached, %end
  %goes.on = and i1 %has.next, %is.whole
  br i1 %goes.on, label %begin, label %leave
leave:
  ret i64 %done.after
}

define internal void @count_done(ptr %control, i64 %samples) #0 {
  %before = atomicrmw add ptr %control->progress, i64 %samples monotonic
  ret void
}

; Round to nearest, keep subnormals and mask every exception, whatever the caller had chosen.
$floating_point_mode
