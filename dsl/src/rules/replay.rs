//! Compiles one text in each of the ways that it can be read.

/// The choices of one reading. A compiler asks for each as it meets it, and is run again for the next reading.
#[derive(Debug)]
pub struct Replay<K> {
    /// What was asked, the answer, and how many answers there are.
    choices: Vec<(K, usize, usize)>,
}

impl<K> Default for Replay<K> {
    fn default() -> Self {
        Replay { choices: vec![] }
    }
}

impl<K: PartialEq> Replay<K> {
    /// A number below `options`, which is the same each time that a reading asks one question.
    pub fn choose(&mut self, question: K, options: usize) -> usize {
        if let Some(&(_, answer, _)) = self.choices.iter().find(|(known, ..)| *known == question) {
            return answer;
        }
        self.choices.push((question, 0, options));
        0
    }

    /// The questions of this reading, and their answers.
    pub fn answers(&self) -> impl Iterator<Item = (&K, usize)> {
        self.choices.iter().map(|(question, answer, _)| (question, *answer))
    }

    /// Moves on to the next reading, if there is one.
    pub fn advance(&mut self) -> bool {
        while let Some((question, answer, options)) = self.choices.pop() {
            if answer + 1 < options {
                self.choices.push((question, answer + 1, options));
                return true;
            }
        }
        false
    }
}
