// Lets the page stop in the middle of a command, to ask Python something. It asks one thing at a time.
import type { Reply } from "./model.generated";

type Question = NonNullable<Reply["question"]>;

let waiting: { question: Question; resume: (answer: unknown) => void; heard: boolean } | undefined;
let announce = () => {};

export function ask<Answer = void>(question: Question): Promise<Answer> {
  return new Promise((resume) => {
    waiting = { question, resume: resume as (answer: unknown) => void, heard: false };
    announce();
  });
}

/** Answers the question that Python has heard, if there is one, and waits for the next. */
export function nextQuestion(answer: unknown): Promise<{ question: Question }> {
  if (waiting?.heard) {
    waiting.resume(answer);
    waiting = undefined;
  }
  return new Promise((give) => {
    announce = () => {
      if (!waiting) return;
      waiting.heard = true;
      give({ question: waiting.question });
    };
    announce();
  });
}

/** Nobody is listening between two calls, so what is asked then keeps until the next. */
export function stopListening(): void {
  announce = () => {};
}
