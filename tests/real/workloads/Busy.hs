-- The runtime's ticker, its parallel collector, and a stack that is not the machine's.
import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.List (sort)
import System.Posix.Signals

main :: IO ()
main = do
  results <- forM [3, 5, 7] $ \seed -> do
    result <- newEmptyMVar
    _ <- forkIO (putMVar result $! sum (take 999 (sort [i * seed `mod` 10007 | i <- [1 .. 150000 :: Int]])))
    return result
  mapM takeMVar results >>= print
  taken <- newEmptyMVar
  _ <- installHandler sigUSR1 (Catch (putMVar taken "signal")) Nothing
  raiseSignal sigUSR1
  takeMVar taken >>= putStrLn
  try (evaluate (foldr (+) 0 [1 .. 10 ^ 8] :: Integer)) >>= either (\e -> print (e :: AsyncException)) print
  putStrLn "done"
