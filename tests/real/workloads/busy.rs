//! Threads and a panic. It ends in a stack overflow, which the runtime must name before it aborts.
use std::thread;

fn work(seed: usize) -> usize {
    let mut rows: Vec<String> = (0..400_000).map(|i| (i * seed % 10007).to_string()).collect();
    rows.sort();
    rows[999].len()
}

fn descend(above: &[u64; 32]) -> u64 {
    let mut frame = unsafe { std::ptr::read_volatile(above) };
    frame[0] += 1;
    if frame[0] == 0 { 0 } else { descend(&frame) + frame[1] }
}

fn main() {
    std::panic::set_hook(Box::new(|_| println!("panicked")));
    for worker in [3, 5, 7].map(|seed| thread::spawn(move || work(seed))) {
        println!("{}", worker.join().unwrap());
    }
    println!("{}", thread::spawn(|| panic!()).join().is_err());
    println!("{}", thread::spawn(|| descend(&[0; 32])).join().unwrap());
}
