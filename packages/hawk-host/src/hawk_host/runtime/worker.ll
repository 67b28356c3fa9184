; The workers: each sleeps until it is assigned a call of `work` or `play`.

; A worker's whole life. It sleeps on its lock, and a null function ends it.
define void @serve(ptr %seat) #0 {
entry:
  %wake.field = getelementptr i8, ptr %seat, i64 $seat_wake
  %wake = load ptr, ptr %wake.field
  %done.field = getelementptr i8, ptr %seat, i64 $seat_done
  %done = load ptr, ptr %done.field
  %release.field = getelementptr i8, ptr %seat, i64 $seat_release
  %release = load ptr, ptr %release.field
  br label %sleep
sleep:
  %woken = call i1 @take(ptr %seat, ptr %wake, i64 -1)
  %function.field = getelementptr i8, ptr %seat, i64 $seat_function
  %function = load ptr, ptr %function.field
  %record.field = getelementptr i8, ptr %seat, i64 $seat_record
  %record = load ptr, ptr %record.field
  %ticket.field = getelementptr i8, ptr %seat, i64 $seat_ticket
  %ticket = load i64, ptr %ticket.field
  %ends = icmp eq ptr %function, null
  br i1 %ends, label %leave, label %run
run:
  %status = call i32 %function(ptr %record, i64 %ticket, i64 9223372036854775807)
  call void %release(ptr %done)
  br label %sleep
leave:
  call void %release(ptr %done)
  ret void
}

; Take one of a seat's locks. Waking from sleep is slow, so first try as many times as the seat says.
define internal i1 @take(ptr %seat, ptr %lock, i64 %microseconds) #0 {
entry:
  %acquire.field = getelementptr i8, ptr %seat, i64 $seat_acquire
  %acquire = load ptr, ptr %acquire.field
  %spins.field = getelementptr i8, ptr %seat, i64 $seat_spins
  %spins = load atomic i64, ptr %spins.field monotonic, align 8
  br label %try
try:
  %left = phi i64 [%spins, %entry], [%left.after, %try]
  %is.last = icmp eq i64 %left, 0
  %patience = select i1 %is.last, i64 %microseconds, i64 0
  %status = call i32 %acquire(ptr %lock, i64 %patience, i32 0)
  %is.taken = icmp eq i32 %status, 1
  %left.after = sub i64 %left, 1
  %ends = or i1 %is.taken, %is.last
  br i1 %ends, label %leave, label %try
leave:
  ret i1 %is.taken
}

; These two keep `busy` themselves, so that no KeyboardInterrupt can come between it and the lock.
define void @assign(ptr %seat, ptr %function, ptr %record, i64 %ticket) #0 {
  %function.place = getelementptr i8, ptr %seat, i64 $seat_function
  %record.place = getelementptr i8, ptr %seat, i64 $seat_record
  %ticket.place = getelementptr i8, ptr %seat, i64 $seat_ticket
  %busy.place = getelementptr i8, ptr %seat, i64 $seat_busy
  store ptr %function, ptr %function.place
  store ptr %record, ptr %record.place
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
  %acquired = call i1 @take(ptr %seat, ptr %done, i64 %microseconds)
  br i1 %acquired, label %idle, label %later
idle:
  %busy.place = getelementptr i8, ptr %seat, i64 $seat_busy
  store i64 0, ptr %busy.place
  ret i32 1
later:
  ret i32 0
}
