import { createBrowserRouter, Form, Link, Outlet, redirect, RouterProvider, useLoaderData } from 'react-router'
import { api } from './api.js'
import Products from './Products.jsx'

function Login() {
  return (
    <Form method="post">
      <label>User <input name="user" /></label>
      <label>Password <input name="password" type="password" /></label>
      <button>Log in</button>
    </Form>
  )
}

function Shop() {
  return (
    <>
      <nav>
        <Link to="/">Products</Link>
        <Link to="/cart">Cart</Link>
        <span>Hello, {useLoaderData().user}</span>
      </nav>
      <Outlet />
    </>
  )
}

async function logIn({ request }) {
  await api('login', Object.fromEntries(await request.formData()))
  return redirect('/')
}

const router = createBrowserRouter([
  { path: '/login', Component: Login, action: logIn },
  {
    Component: Shop,
    HydrateFallback: () => 'Loading',
    loader: () => api('me'),
    children: [
      { index: true, Component: Products, loader: ({ request }) => api(`products${new URL(request.url).search}`) },
      { path: 'cart', lazy: () => import('./Cart.jsx') },
    ],
  },
])

export default function App() {
  return <RouterProvider router={router} />
}
