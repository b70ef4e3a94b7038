//! A window in which a click moves the attractor. One pixel is one unit of length.

use carom::BodyIntegrator;
use carom::nalgebra::Vector2;
use minifb::{Key, MouseButton, MouseMode, Window, WindowOptions};

use super::common::Result;

const WIDTH: usize = 800;
const HEIGHT: usize = 600;
const TIME_PER_FRAME: f64 = 2.0;

/// Runs until the window is closed or Escape is pressed.
pub fn show(
    balls: &mut BodyIntegrator<2>,
    on_click: fn(&mut BodyIntegrator<2>, Vector2<f64>) -> carom::Result<()>,
) -> Result {
    let mut window = Window::new("carom: click to move the attractor", WIDTH, HEIGHT, WindowOptions::default())
        .map_err(|cause| format!("--live needs a display, and no window could be opened ({cause:?})"))?;
    window.set_target_fps(60);
    let mut pixels = vec![0; WIDTH * HEIGHT];
    while window.is_open() && !window.is_key_down(Key::Escape) {
        let attractor = Vector2::new(balls.param("x"), balls.param("y"));
        let mouse = window.get_mouse_pos(MouseMode::Discard).map(|(x, y)| Vector2::new(x, y).cast());
        if let Some(place) = mouse.filter(|&place| window.get_mouse_down(MouseButton::Left) && place != attractor) {
            on_click(balls, place)?;
            println!("t = {}: the attractor moves to ({}, {})", balls.time(), place.x, place.y);
        }
        balls.run(balls.time() + TIME_PER_FRAME)?;

        pixels.fill(0xff_ff_ff);
        balls.indices().for_each(|ball| disc(&mut pixels, balls.position(ball), balls.radius(ball), 0x00_72_b2));
        disc(&mut pixels, attractor, 8.0, 0xd5_5e_00);
        window.update_with_buffer(&pixels, WIDTH, HEIGHT)?;
    }
    Ok(())
}

fn disc(pixels: &mut [u32], centre: Vector2<f64>, radius: f64, colour: u32) {
    let span = |middle: f64, size: usize| (middle - radius) as usize..((middle + radius + 1.0) as usize).min(size);
    for (x, y) in span(centre.y, HEIGHT).flat_map(|y| span(centre.x, WIDTH).map(move |x| (x, y))) {
        if (Vector2::new(x as f64, y as f64) - centre).norm() <= radius {
            pixels[y * WIDTH + x] = colour;
        }
    }
}
