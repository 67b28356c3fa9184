; A tile: its rows are made contiguous for a kernel, and what it stores is put in place.

; Call the entry on whole vectors of rows that are all contiguous: the usual case, kept short.
define internal i64 @run_in_place(ptr %dispatch, ptr %pointers, i64 %first, i64 %count) #0 {
entry:
  %rows = load ptr, ptr %dispatch->rows
  %reads = load i64, ptr %dispatch->reads
  %writes = load i64, ptr %dispatch->writes
  %total = add i64 %reads, %writes
  br label %point
point:
  %i = phi i64 [0, %entry], [%i.after, %point]
  %row = getelementptr {ptr, i64, i64}, ptr %rows, i64 %i
  %where = load {ptr, i64}, ptr %row
  %address = extractvalue {ptr, i64} %where, 0
  %stride = extractvalue {ptr, i64} %where, 1
  %skip = mul i64 %first, %stride
  %start = getelementptr i8, ptr %address, i64 %skip
  %pointer = getelementptr ptr, ptr %pointers, i64 %i
  store ptr %start, ptr %pointer
  %i.after = add i64 %i, 1
  %more = icmp slt i64 %i.after, %total
  br i1 %more, label %point, label %call
call:
  %state.offset = load i64, ptr %dispatch->state
  %state = getelementptr i8, ptr %pointers, i64 %state.offset
  %kernel = load ptr, ptr %dispatch->entry
  %stored = tail call i64 %kernel(ptr %dispatch, ptr %pointers, ptr %state, i64 %first, i64 %count)
  ret i64 %stored
}

; Call the entry on any tile. A row that is contiguous is used where it lies, and any other goes
; through a buffer. A refilling entry finishes samples out of order, so it always writes buffers.
define internal i64 @run_tile(ptr %dispatch, ptr %pointers, i64 %first, i64 %count, i1 %is.tail, i1 %is.masked) #0 {
entry:
  %rows = load ptr, ptr %dispatch->rows
  %reads = load i64, ptr %dispatch->reads
  %writes = load i64, ptr %dispatch->writes
  %lanes = load i64, ptr %dispatch->lanes
  %refills.word = load i64, ptr %dispatch->refills
  %buffers.offset = load i64, ptr %dispatch->buffers
  %buffer.size = load i64, ptr %dispatch->buffer_size
  %may.refill = icmp ne i64 %refills.word, 0
  %refills = select i1 %is.masked, i1 false, i1 %may.refill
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
  %state.offset = load i64, ptr %dispatch->state
  %state = getelementptr i8, ptr %pointers, i64 %state.offset
  %which = select i1 %is.masked, i64 $dispatch_masked_entry, i64 $dispatch_entry
  %kernel.field = getelementptr i8, ptr %dispatch, i64 %which
  %kernel = load ptr, ptr %kernel.field
  %stored = call i64 %kernel(ptr %dispatch, ptr %pointers, ptr %state, i64 %first, i64 %count)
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
  %is.shared = icmp eq i64 %stride, 0
  switch i64 %size, label %of.8 [i64 4, label %of.4  i64 1, label %of.1]
; For each size:
of.SIZE:
  br i1 %is.shared, label %spread.SIZE, label %pick.SIZE
pick.SIZE:
  %i.SIZE = phi i64 [0, %of.SIZE], [%i.after.SIZE, %pick.SIZE]
  %sample.SIZE = call i64 @llvm.smin(i64 %i.SIZE, i64 %last)
  %offset.SIZE = mul i64 %sample.SIZE, %stride
  %source.SIZE = getelementptr i8, ptr %from, i64 %offset.SIZE
  %target.SIZE = getelementptr TYPE, ptr %to, i64 %i.SIZE
  %element.SIZE = load TYPE, ptr %source.SIZE, align 1
  store TYPE %element.SIZE, ptr %target.SIZE
  %i.after.SIZE = add i64 %i.SIZE, 1
  %more.SIZE = icmp slt i64 %i.after.SIZE, %padded
  br i1 %more.SIZE, label %pick.SIZE, label %leave
spread.SIZE:
  %shared.SIZE = load TYPE, ptr %from, align 1
  %one.SIZE = insertelement <8 x TYPE> poison, TYPE %shared.SIZE, i32 0
  %eight.SIZE = shufflevector <8 x TYPE> %one.SIZE, <8 x TYPE> poison, <8 x i32> zeroinitializer
  br label %fill.SIZE
fill.SIZE:  ; a buffer is whole cache lines, so it has room for the last eight
  %j.SIZE = phi i64 [0, %spread.SIZE], [%j.after.SIZE, %fill.SIZE]
  %place.SIZE = getelementptr TYPE, ptr %to, i64 %j.SIZE
  store <8 x TYPE> %eight.SIZE, ptr %place.SIZE, align 1
  %j.after.SIZE = add i64 %j.SIZE, 8
  %fills.SIZE = icmp slt i64 %j.after.SIZE, %padded
  br i1 %fills.SIZE, label %fill.SIZE, label %leave
; End of each size.
leave:
  ret void
}

; Copy `%count` elements to the samples in `%indices`, or if that is null to those from `%first` on.
define internal void @scatter(ptr %to, i64 %stride, i64 %size, ptr %from, ptr %indices, i64 %first, i64 %count) #0 {
entry:
  %in.order = icmp eq ptr %indices, null
  switch i64 %size, label %of.8 [i64 4, label %of.4  i64 1, label %of.1]
; For each size:
of.SIZE:
  %i.SIZE = phi i64 [0, %entry], [%i.after.SIZE, %copy.SIZE]
  %counted.SIZE = add i64 %first, %i.SIZE
  br i1 %in.order, label %copy.SIZE, label %look.up.SIZE
look.up.SIZE:
  %index.SIZE = getelementptr i64, ptr %indices, i64 %i.SIZE
  %listed.SIZE = load i64, ptr %index.SIZE
  br label %copy.SIZE
copy.SIZE:
  %sample.SIZE = phi i64 [%counted.SIZE, %of.SIZE], [%listed.SIZE, %look.up.SIZE]
  %offset.SIZE = mul i64 %sample.SIZE, %stride
  %source.SIZE = getelementptr TYPE, ptr %from, i64 %i.SIZE
  %target.SIZE = getelementptr i8, ptr %to, i64 %offset.SIZE
  %element.SIZE = load TYPE, ptr %source.SIZE
  store TYPE %element.SIZE, ptr %target.SIZE, align 1
  %i.after.SIZE = add i64 %i.SIZE, 1
  %more.SIZE = icmp slt i64 %i.after.SIZE, %count
  br i1 %more.SIZE, label %of.SIZE, label %leave
; End of each size.
leave:
  ret void
}
