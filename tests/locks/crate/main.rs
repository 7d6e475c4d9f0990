// Usage: locks mutex|rwlock|parking_lot. Prints the number of waits and their nanoseconds.
use std::sync::mpsc::channel;
use std::sync::{Condvar, Mutex, RwLock};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

const ROUNDS: u32 = 10;

static THE_MUTEX: Mutex<()> = Mutex::new(());
static THE_RWLOCK: RwLock<()> = RwLock::new(());
static PARKING: parking_lot::Mutex<()> = parking_lot::const_mutex(());

fn with_lock(kind: &str, work: &mut dyn FnMut()) {
    let _mutex = (kind == "mutex").then(|| THE_MUTEX.lock());
    let _rwlock = (kind == "rwlock").then(|| THE_RWLOCK.write());
    let _parking = (kind == "parking_lot").then(|| PARKING.lock());
    work();
}

#[inline(never)]
fn guilty(kind: &str, announce: &dyn Fn()) {
    with_lock(kind, &mut || {
        announce();
        sleep(Duration::from_millis(30));
    });
}

#[inline(never)]
fn victim(kind: &str) -> Duration {
    let (start, mut waited) = (Instant::now(), Duration::ZERO);
    with_lock(kind, &mut || waited = start.elapsed());
    waited
}

fn main() {
    let kind: &'static str = Box::leak(std::env::args().nth(1).unwrap().into_boxed_str());
    let ((held, when_held), (done, when_done)) = (channel(), channel());

    spawn(|| drop(Condvar::new().wait(Mutex::new(()).lock().unwrap())));
    spawn(|| parking_lot::Condvar::new().wait(&mut parking_lot::Mutex::new(()).lock()));
    spawn(move || when_held.iter().for_each(|()| done.send(victim(kind)).unwrap()));
    let waited: Duration = (0..ROUNDS)
        .map(|_| {
            guilty(kind, &|| held.send(()).unwrap());
            when_done.recv().unwrap()
        })
        .sum();
    println!("{} {}", ROUNDS, waited.as_nanos());
}
