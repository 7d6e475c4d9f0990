//! Rust's runtime gives each thread a small alternate stack, for reporting stack overflows.

extern "C" {
    fn clock_gettime(clock: i32, time: *mut [i64; 2]) -> i32;
}

fn thread_cpu_ms() -> f64 {
    const CLOCK_THREAD_CPUTIME_ID: i32 = 3;
    let mut time = [0; 2];
    unsafe { clock_gettime(CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time[0] as f64 * 1e3 + time[1] as f64 / 1e6
}

#[inline(never)]
fn hot() -> f64 {
    let start = thread_cpu_ms();
    while thread_cpu_ms() - start < 120.0 {
        for round in 0..100_000 {
            unsafe { std::ptr::read_volatile(&round) };
        }
    }
    thread_cpu_ms() - start
}

fn main() {
    let thread = std::thread::spawn(hot);
    println!("spent rust_threads::hot {}", hot());
    println!("spent rust_threads::hot {}", thread.join().unwrap());
    std::panic::set_hook(Box::new(|_| ()));
    assert!(std::panic::catch_unwind(|| panic!("caught")).is_err());
}
