//! Visits the parts of a generated kernel, in order to change them.

use crate::model::{Expr, Place, Stmt};

/// Visits `body`, and then each list of statements within it.
pub fn for_each_body(body: &mut Vec<Stmt>, visit: &mut dyn FnMut(&mut Vec<Stmt>)) {
    visit(body);
    for stmt in body {
        match stmt {
            Stmt::If(_, then, otherwise) => {
                for_each_body(then, visit);
                for_each_body(otherwise, visit);
            }
            Stmt::For(_, inner) => for_each_body(inner, visit),
            _ => {}
        }
    }
}

/// Visits each place that is read or written, outside the headers of loops.
pub fn for_each_place(body: &mut Vec<Stmt>, visit: &mut dyn FnMut(&mut Place)) {
    for_each_body(body, &mut |statements| {
        for stmt in statements {
            match stmt {
                Stmt::Declare { init: Some(expr), .. } | Stmt::If(expr, ..) => places_in(expr, visit),
                Stmt::Store { place, value, .. } => {
                    place_and_indices(place, visit);
                    places_in(value, visit);
                }
                _ => {}
            }
        }
    });
}

fn places_in(expr: &mut Expr, visit: &mut dyn FnMut(&mut Place)) {
    match expr {
        Expr::Int(_) | Expr::Word(_) => {}
        Expr::Load(place) | Expr::Draw(_, place) => place_and_indices(place, visit),
        Expr::Binary(_, a, b) | Expr::Call(_, a, b) => {
            places_in(a, visit);
            places_in(b, visit);
        }
        Expr::Cast(_, value) => places_in(value, visit),
        Expr::Select(parts) => parts.iter_mut().for_each(|part| places_in(part, visit)),
    }
}

fn place_and_indices(place: &mut Place, visit: &mut dyn FnMut(&mut Place)) {
    for index in &mut place.indices {
        places_in(index, visit);
    }
    visit(place);
}
