; The native runtime: it claims chunks, stages rows, and keeps the workers.
; `runtime.py` fills in the offsets of the fields of `job.py`, and the code for each platform.

; Work on a job until it has no chunk left, or for `%most` chunks. Returns whether none is left.
define i32 @work(ptr %job, i64 %ticket, i64 %most) #0 {
entry:
  %mode = call i64 @enter_ieee_mode()
  %control.field = getelementptr i8, ptr %job, i64 $job_control
  %control = load ptr, ptr %control.field
  %samples.field = getelementptr i8, ptr %job, i64 $job_samples
  %samples = load i64, ptr %samples.field
  %chunk.field = getelementptr i8, ptr %job, i64 $job_chunk
  %chunk = load i64, ptr %chunk.field
  %tile.field = getelementptr i8, ptr %job, i64 $job_tile
  %tile = load i64, ptr %tile.field
  %lanes.field = getelementptr i8, ptr %job, i64 $job_lanes
  %lanes = load i64, ptr %lanes.field
  %stops.field = getelementptr i8, ptr %job, i64 $job_stops_at_fault
  %stops = load i64, ptr %stops.field
  %all.memory.field = getelementptr i8, ptr %job, i64 $job_memory
  %all.memory = load ptr, ptr %all.memory.field
  %memory.size.field = getelementptr i8, ptr %job, i64 $job_memory_size
  %memory.size = load i64, ptr %memory.size.field
  %state.offset.field = getelementptr i8, ptr %job, i64 $job_state
  %state.offset = load i64, ptr %state.offset.field
  %memory.offset = mul i64 %ticket, %memory.size
  %memory = getelementptr i8, ptr %all.memory, i64 %memory.offset
  %state = getelementptr i8, ptr %memory, i64 %state.offset
  store <8 x i64> zeroinitializer, ptr %state, align 8
  br label %next
next:
  %left = phi i64 [%most, %entry], [%left.after, %claimed]
  %in.lanes = phi i64 [0, %entry], [%in.lanes.after, %claimed]
  %may.claim = icmp sgt i64 %left, 0
  br i1 %may.claim, label %claim, label %drain
claim:
  %cursor = getelementptr i8, ptr %job, i64 $job_cursor
  %first = atomicrmw add ptr %cursor, i64 %chunk monotonic
  %chunk.end = add i64 %first, %chunk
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
  ; Whole vectors go apart from a tail, which alone must be copied.
  %rest = sub i64 %end, %at
  %most.now = call i64 @llvm.smin(i64 %rest, i64 %tile)
  %tail = urem i64 %most.now, %lanes
  %whole = sub i64 %most.now, %tail
  %only.tail = icmp eq i64 %whole, 0
  %count = select i1 %only.tail, i64 %tail, i64 %whole
  %stored = call i64 @run_tile(ptr %job, ptr %memory, ptr %state, i64 %at, i64 %count, i1 %only.tail)
  %done.after = add i64 %done, %stored
  %at.after = add i64 %at, %count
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
  %drained = call i64 @run_tile(ptr %job, ptr %memory, ptr %state, i64 0, i64 0, i1 true)
  call void @count_done(ptr %control, i64 %drained)
  %remaining.after = sub i64 %remaining, %drained
  br label %drain
leave:
  call void @restore_mode(i64 %mode)
  %exhausted = zext i1 %may.claim to i32
  ret i32 %exhausted
}

define internal void @count_done(ptr %control, i64 %samples) #0 {
  %progress = getelementptr i8, ptr %control, i64 $control_progress
  %before = atomicrmw add ptr %progress, i64 %samples monotonic
  ret void
}

; Call the entry on one tile. A row that is contiguous is used where it lies, and any other goes
; through a buffer. A refilling entry finishes samples out of order, so it always writes buffers.
define internal i64 @run_tile(ptr %job, ptr %pointers, ptr %state, i64 %first, i64 %count, i1 %is.tail) #0 {
entry:
  %rows.field = getelementptr i8, ptr %job, i64 $job_rows
  %rows = load ptr, ptr %rows.field
  %reads.field = getelementptr i8, ptr %job, i64 $job_reads
  %reads = load i64, ptr %reads.field
  %writes.field = getelementptr i8, ptr %job, i64 $job_writes
  %writes = load i64, ptr %writes.field
  %lanes.field = getelementptr i8, ptr %job, i64 $job_lanes
  %lanes = load i64, ptr %lanes.field
  %refills.word.field = getelementptr i8, ptr %job, i64 $job_refills
  %refills.word = load i64, ptr %refills.word.field
  %buffers.offset.field = getelementptr i8, ptr %job, i64 $job_buffers
  %buffers.offset = load i64, ptr %buffers.offset.field
  %buffer.size.field = getelementptr i8, ptr %job, i64 $job_buffer_size
  %buffer.size = load i64, ptr %buffer.size.field
  %refills = icmp ne i64 %refills.word, 0
  %buffers = getelementptr i8, ptr %pointers, i64 %buffers.offset
  %total = add i64 %reads, %writes
  br label %stage
stage:
  %i = phi i64 [0, %entry], [%i.after, %staged]
  %buffer = phi ptr [%buffers, %entry], [%buffer.after, %staged]
  %pointer = getelementptr ptr, ptr %pointers, i64 %i
  store ptr %buffer, ptr %pointer
  %is.row = icmp slt i64 %i, %total
  br i1 %is.row, label %place, label %call
place:
  %row = getelementptr {ptr, i64, i64}, ptr %rows, i64 %i
  %where = load {ptr, i64, i64}, ptr %row
  %address = extractvalue {ptr, i64, i64} %where, 0
  %stride = extractvalue {ptr, i64, i64} %where, 1
  %size = extractvalue {ptr, i64, i64} %where, 2
  %skip = mul i64 %first, %stride
  %start = getelementptr i8, ptr %address, i64 %skip
  %is.read = icmp slt i64 %i, %reads
  %is.param = icmp eq i64 %size, 0
  %is.apart = icmp ne i64 %stride, %size
  %scatters = select i1 %is.read, i1 false, i1 %refills
  %is.awkward = or i1 %is.apart, %is.tail
  %needs.buffer = or i1 %is.awkward, %scatters
  %buffered = select i1 %is.param, i1 false, i1 %needs.buffer
  br i1 %buffered, label %through.buffer, label %direct
direct:
  store ptr %start, ptr %pointer
  br label %staged
through.buffer:
  %has.samples = icmp sgt i64 %count, 0
  %fills = and i1 %is.read, %has.samples
  br i1 %fills, label %fill, label %staged
fill:
  %padded = call i64 @llvm.smax(i64 %count, i64 %lanes)
  call void @gather(ptr %buffer, ptr %start, i64 %stride, i64 %size, i64 %count, i64 %padded)
  br label %staged
staged:
  %i.after = add i64 %i, 1
  %buffer.after = getelementptr i8, ptr %buffer, i64 %buffer.size
  br label %stage
call:
  %kernel.field = getelementptr i8, ptr %job, i64 $job_entry
  %kernel = load ptr, ptr %kernel.field
  %stored = call i64 %kernel(ptr %job, ptr %pointers, ptr %state, i64 %first, i64 %count)
  %any = icmp sgt i64 %stored, 0
  br i1 %any, label %unstage, label %leave
unstage:
  %j = phi i64 [%reads, %call], [%j.after, %write.row], [%j.after, %scatter]
  %is.written = icmp slt i64 %j, %total
  br i1 %is.written, label %write.row, label %leave
write.row:
  %j.after = add i64 %j, 1
  %out.row = getelementptr {ptr, i64, i64}, ptr %rows, i64 %j
  %out.where = load {ptr, i64, i64}, ptr %out.row
  %out.address = extractvalue {ptr, i64, i64} %out.where, 0
  %out.stride = extractvalue {ptr, i64, i64} %out.where, 1
  %out.size = extractvalue {ptr, i64, i64} %out.where, 2
  %out.pointer = getelementptr ptr, ptr %pointers, i64 %j
  %values = load ptr, ptr %out.pointer
  %out.offset = mul i64 %j, %buffer.size
  %out.buffer = getelementptr i8, ptr %buffers, i64 %out.offset
  %was.buffered = icmp eq ptr %values, %out.buffer
  br i1 %was.buffered, label %scatter, label %unstage
scatter:
  %indices = select i1 %refills, ptr %buffer, ptr null
  call void @scatter(ptr %out.address, i64 %out.stride, i64 %out.size, ptr %values, ptr %indices, i64 %first, i64 %stored)
  br label %unstage
leave:
  ret i64 %stored
}

; Copy `%count` strided elements together, and repeat the last up to `%padded`.
define internal void @gather(ptr %to, ptr %from, i64 %stride, i64 %size, i64 %count, i64 %padded) #0 {
entry:
  %last = sub i64 %count, 1
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%i.after, %copied]
  %sample = call i64 @llvm.smin(i64 %i, i64 %last)
  %source.offset = mul i64 %sample, %stride
  %target.offset = mul i64 %i, %size
  %source = getelementptr i8, ptr %from, i64 %source.offset
  %target = getelementptr i8, ptr %to, i64 %target.offset
$copy_element
  %i.after = add i64 %i, 1
  %more = icmp slt i64 %i.after, %padded
  br i1 %more, label %loop, label %leave
leave:
  ret void
}

; Copy `%count` elements to the samples in `%indices`, or if that is null to those from `%first` on.
define internal void @scatter(ptr %to, i64 %stride, i64 %size, ptr %from, ptr %indices, i64 %first, i64 %count) #0 {
entry:
  %in.order = icmp eq ptr %indices, null
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%i.after, %copied]
  %counted = add i64 %first, %i
  br i1 %in.order, label %copy, label %look.up
look.up:
  %index = getelementptr i64, ptr %indices, i64 %i
  %listed = load i64, ptr %index
  br label %copy
copy:
  %sample = phi i64 [%counted, %loop], [%listed, %look.up]
  %source.offset = mul i64 %i, %size
  %target.offset = mul i64 %sample, %stride
  %source = getelementptr i8, ptr %from, i64 %source.offset
  %target = getelementptr i8, ptr %to, i64 %target.offset
$copy_element
  %i.after = add i64 %i, 1
  %more = icmp slt i64 %i.after, %count
  br i1 %more, label %loop, label %leave
leave:
  ret void
}

; A worker's whole life. It sleeps on its lock, and a null job ends it.
define void @serve(ptr %seat) #0 {
entry:
  %wake.field = getelementptr i8, ptr %seat, i64 $seat_wake
  %wake = load ptr, ptr %wake.field
  %done.field = getelementptr i8, ptr %seat, i64 $seat_done
  %done = load ptr, ptr %done.field
  %acquire.field = getelementptr i8, ptr %seat, i64 $seat_acquire
  %acquire = load ptr, ptr %acquire.field
  %release.field = getelementptr i8, ptr %seat, i64 $seat_release
  %release = load ptr, ptr %release.field
  br label %sleep
sleep:
  %woken = call i32 %acquire(ptr %wake, i64 -1, i32 0)
  %job.field = getelementptr i8, ptr %seat, i64 $seat_job
  %job = load ptr, ptr %job.field
  %ticket.field = getelementptr i8, ptr %seat, i64 $seat_ticket
  %ticket = load i64, ptr %ticket.field
  %ends = icmp eq ptr %job, null
  br i1 %ends, label %leave, label %run
run:
  %exhausted = call i32 @work(ptr %job, i64 %ticket, i64 9223372036854775807)
  call void %release(ptr %done)
  br label %sleep
leave:
  call void %release(ptr %done)
  ret void
}

; These two keep `busy` themselves, so that no KeyboardInterrupt can come between it and the lock.
define void @assign(ptr %seat, ptr %job, i64 %ticket) #0 {
  %job.place = getelementptr i8, ptr %seat, i64 $seat_job
  %ticket.place = getelementptr i8, ptr %seat, i64 $seat_ticket
  %busy.place = getelementptr i8, ptr %seat, i64 $seat_busy
  store ptr %job, ptr %job.place
  store i64 %ticket, ptr %ticket.place
  store i64 1, ptr %busy.place
  %wake.field = getelementptr i8, ptr %seat, i64 $seat_wake
  %wake = load ptr, ptr %wake.field
  %release.field = getelementptr i8, ptr %seat, i64 $seat_release
  %release = load ptr, ptr %release.field
  call void %release(ptr %wake)
  ret void
}

; Whether the worker is idle, after waiting `%microseconds` at most.
define i32 @await(ptr %seat, i64 %microseconds) #0 {
entry:
  %busy.field = getelementptr i8, ptr %seat, i64 $seat_busy
  %busy = load i64, ptr %busy.field
  %is.idle = icmp eq i64 %busy, 0
  br i1 %is.idle, label %idle, label %wait
wait:
  %done.field = getelementptr i8, ptr %seat, i64 $seat_done
  %done = load ptr, ptr %done.field
  %acquire.field = getelementptr i8, ptr %seat, i64 $seat_acquire
  %acquire = load ptr, ptr %acquire.field
  %status = call i32 %acquire(ptr %done, i64 %microseconds, i32 0)
  %acquired = icmp eq i32 %status, 1
  br i1 %acquired, label %idle, label %later
idle:
  %busy.place = getelementptr i8, ptr %seat, i64 $seat_busy
  store i64 0, ptr %busy.place
  ret i32 1
later:
  ret i32 0
}

; Round to nearest, keep subnormals and mask every exception, whatever the caller had chosen.
$floating_point_mode
