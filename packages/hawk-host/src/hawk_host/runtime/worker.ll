; The workers: each sleeps until it is assigned a call of `work` or `play`.

; A worker's whole life. It sleeps on its lock, and a null function ends it.
define void @serve(ptr %mailbox) #0 {
entry:
  %wake = load ptr, ptr %mailbox->wake
  %done = load ptr, ptr %mailbox->done
  %release = load ptr, ptr %mailbox->release
  br label %sleep
sleep:
  %woken = call i1 @take(ptr %mailbox, ptr %wake, i64 -1)
  %function = load ptr, ptr %mailbox->function
  %record = load ptr, ptr %mailbox->record
  %rank = load i64, ptr %mailbox->rank
  %ends = icmp eq ptr %function, null
  br i1 %ends, label %leave, label %run
run:
  %status = call i32 %function(ptr %record, i64 %rank, i64 9223372036854775807)
  call void %release(ptr %done)
  br label %sleep
leave:
  call void %release(ptr %done)
  ret void
}

; Take one of a mailbox's locks. Waking from sleep is slow, so first try it `spins` times.
define internal i1 @take(ptr %mailbox, ptr %lock, i64 %microseconds) #0 {
entry:
  %acquire = load ptr, ptr %mailbox->acquire
  %spins = load atomic i64, ptr %mailbox->spins monotonic, align 8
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
define void @assign(ptr %mailbox, ptr %function, ptr %record, i64 %rank) #0 {
  store ptr %function, ptr %mailbox->function
  store ptr %record, ptr %mailbox->record
  store i64 %rank, ptr %mailbox->rank
  store i64 1, ptr %mailbox->busy
  %wake = load ptr, ptr %mailbox->wake
  %release = load ptr, ptr %mailbox->release
  call void %release(ptr %wake)
  ret void
}

; Whether the worker is idle, after waiting `%microseconds` at most.
define i32 @await(ptr %mailbox, i64 %microseconds) #0 {
entry:
  %busy = load i64, ptr %mailbox->busy
  %is.idle = icmp eq i64 %busy, 0
  br i1 %is.idle, label %idle, label %wait
wait:
  %done = load ptr, ptr %mailbox->done
  %acquired = call i1 @take(ptr %mailbox, ptr %done, i64 %microseconds)
  br i1 %acquired, label %idle, label %later
idle:
  store i64 0, ptr %mailbox->busy
  ret i32 1
later:
  ret i32 0
}
